// What surrounds the passage: labels, progress, earlier answers and explanations.

import { $, element, hueOf, marked } from "./dom.js";

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const button = (text, onclick, more = {}) => element("button", { onclick, ...more }, text);
const pressed = (is) => ({ "aria-pressed": is });

// One line of a text, from a word that starts at most `lead` characters before its first mark.
function excerpt(text, spans, lead, look) {
  const characters = [...text];
  const first = spans[0]?.start ?? 0;
  const space = characters.slice(first - lead, first).findIndex((x) => !x.trim());
  const from = first > lead ? first - lead + space + 1 : 0;
  const moved = spans.map((span) => ({ ...span, start: span.start - from, end: span.end - from }));
  return [from ? "…" : "", ...marked(characters.slice(from, from + 200).join(""), moved, look)];
}

export function notify(message, isError = false) {
  const className = isError ? "error" : "";
  Object.assign($("notice"), { textContent: message, hidden: !message, className });
}

export function drawLabels(labels, active, pick) {
  const buttons = labels.map((label, i) =>
    element(
      "button",
      { hue: hueOf(label, labels), onclick: () => pick(label), attributes: pressed(label === active) },
      element("bdi", {}, label),
      i < 9 ? element("kbd", {}, `${i + 1}`) : "",
    ),
  );
  $("labels").replaceChildren(...buttons);
  $("new-label").placeholder = labels.length
    ? "+ Add a label (L)"
    : "What do you want to find? Type names such as “drug, dose”, then Enter";
}

export function drawStatus({ passages, activity }) {
  $("status").textContent = [activity, count(passages, "passage")].filter(Boolean).join(" · ");
}

export function drawProgress({ labels, progress, aim }, actions) {
  const rows = progress.map(({ label, mentions, right, recent, fixed }) => {
    function startRenaming() {
      const input = element("input", { value: label, dir: "auto", ariaLabel: `New name for ${label}` });
      const form = element("form", {}, input);
      form.onsubmit = (event) => {
        event.preventDefault();
        actions.rename(label, input.value);
        input.blur();
      };
      input.onblur = () => setTimeout(() => form.remove());
      row.append(form);
      input.select();
    }
    const guesses = recent ? `${right} of the last ${recent}` : "No guesses checked yet";
    const row = element(
      "li",
      { hue: hueOf(label, labels) },
      element("bdi", { className: "name" }, label),
      fixed || mentions ? element("span") : button("Delete", () => actions.remove(label)),
      fixed ? element("span") : button("Rename", startRenaming),
      button("Aim", () => actions.aim(label === aim ? null : label), {
        title: "Pick passages for this label (A)",
        attributes: pressed(label === aim),
      }),
      element("div", { className: "bar", share: right / (recent || 1) }),
      element("small", {}, `${guesses} · ${count(mentions, "mention")}`),
    );
    return row;
  });
  $("progress").replaceChildren(...rows);
}

export function drawAnswers({ labels, answers, answered, output, query, count: asked }, current, reopen) {
  const rows = answers.map(({ text, spans, unchecked }) => {
    const look = (span) => ({ hue: hueOf(span.label, labels) });
    const properties = {
      dir: "auto",
      className: unchecked.length ? "unchecked" : "",
      title: unchecked.length ? `Reopen. Not checked for ${unchecked.join(", ")}.` : "Reopen",
      ariaCurrent: String(text === current),
      onclick: () => reopen(text),
    };
    const line = element("button", properties, ...excerpt(text, spans, 12, look));
    return element("li", {}, line);
  });
  $("answers").replaceChildren(...rows);
  $("answer-count").textContent = query
    ? `Answers that hold “${query}”`
    : `${count(answered, "answer")} in ${output}`;
  $("more").hidden = answers.length < asked || answered === asked;
}

export function drawWhy(words, { scores, examples, threshold }, labels) {
  const bars = scores.map(([label, score]) =>
    element(
      "li",
      { hue: hueOf(label, labels) },
      element("bdi", { className: "name" }, label),
      element("div", { className: "bar", share: score }),
      score.toFixed(2),
    ),
  );
  const similar = examples.map(({ mention, label, context }) => {
    const start = [...context.slice(0, Math.max(context.indexOf(mention), 0))].length;
    const look = () => ({ hue: hueOf(label, labels), attributes: { "data-label": label } });
    const span = { start, end: start + [...mention].length };
    return element("li", { dir: "auto" }, ...excerpt(context, [span], 35, look));
  });
  const rule = `. A guess needs ${threshold.toFixed(2)}.`;
  $("why").replaceChildren(
    element("h2", {}, "Scores for “", element("bdi", {}, words), "”", rule),
    element("ul", { className: "scores" }, ...bars),
    element("h2", {}, similar.length ? "Your examples most like it" : "No examples yet: the names alone decide."),
    element("ul", { className: "similar" }, ...similar),
  );
  $("why").hidden = false;
}

export function drawTried(text, spans, labels) {
  const look = ({ label, score }) => ({
    hue: hueOf(label, labels),
    attributes: { "data-label": `${label} ${score.toFixed(2)}` },
  });
  $("tried").replaceChildren(...(text ? marked(text, spans, look) : []));
}
