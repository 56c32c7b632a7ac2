// What each key and button does, and the talk with the server.

import { $ } from "./dom.js";
import { Editor } from "./editor.js";
import * as panels from "./panels.js";

const POLL_MS = 2000;
const STOPPED = "The teach command has stopped. Your accepted answers are on disk: run it again.";

// This tab's own state, which outlives a reload. `done` is what Undo takes back.
const tab = { passage: null, label: null, query: "", done: [], ...JSON.parse(sessionStorage.tab ?? "{}") };
let overview = { labels: [], answers: [], renamed: [] };
// Passages that were marked and then left without an answer, by their text.
const drafts = new Map();
let shownAnswers = 30;
let busy = false;
let updates = 0;

const editor = new Editor(() => {
  const { passage, label, query } = editor;
  sessionStorage.tab = JSON.stringify({ ...tab, passage, label, query, done: tab.done.slice(-100) });
  $("why").hidden = true;
  $("skip").disabled = !passage;
  $("accept").disabled = !passage || !label;
  if (editor.chosen) attempt(explain);
});

async function call(action, body = {}) {
  const request = { method: "POST", headers: { "Content-Type": "application/json" } };
  const response = await fetch(`api/${action}`, { ...request, body: JSON.stringify(body) }).catch(
    () => Promise.reject(new Error(STOPPED)),
  );
  const reply = await response.json();
  if (!response.ok) throw new Error(reply.error);
  return reply;
}

async function attempt(action) {
  try {
    await action();
  } catch (error) {
    panels.notify(error.message, true);
  }
}

// As `attempt`, for what may change the card.
async function update(action) {
  $("card").ariaBusy = String(++updates > 0);
  await attempt(action);
  $("card").ariaBusy = String(--updates > 0);
}

// One change at a time, so a key that bounces cannot answer a passage that nobody has seen.
const change = (action) => async (...given) => {
  if (busy) return;
  busy = true;
  panels.notify("");
  await update(async () => {
    await attempt(() => action(...given));
    busy = false;
    await refresh();
  });
};

async function refresh() {
  const asked = { count: shownAnswers, query: $("search").value.trim() };
  const fresh = { ...(await call("overview", asked)), ...asked };
  const before = overview;
  if (fresh.version < before.version) return;
  overview = fresh;
  panels.drawStatus(overview);
  if (overview.failure) panels.notify(overview.failure, true);
  if (["version", "count", "query"].every((key) => before[key] === fresh[key])) return;
  panels.drawProgress(overview, labelActions);
  panels.drawAnswers(overview, editor.passage?.text, reopen);
  if (JSON.stringify(editor.labels) !== JSON.stringify(overview.labels)) takeLabels();
  if ($("try").value) attempt(tryText);
}

const currentName = (label) => new Map(overview.renamed).get(label) ?? label;
const withCurrentLabels = (spans) =>
  spans
    .map((span) => ({ ...span, label: currentName(span.label) }))
    .filter((span) => overview.labels.includes(span.label));

function takeLabels() {
  const { labels } = overview;
  const { passage } = editor;
  const label = currentName(editor.label);
  Object.assign(editor, { labels, chosen: null });
  setLabel(labels.includes(label) ? label : (labels[0] ?? null));
  if (!passage) return;
  for (const key of ["spans", "guesses"]) passage[key] = withCurrentLabels(passage[key]);
  for (const key of ["checked", "guessed"]) passage[key] = passage[key].map(currentName);
  editor.draw();
  update(guess);
}

function setLabel(label) {
  editor.label = label;
  panels.drawLabels(editor.labels, label, pickLabel);
}

function pickLabel(label) {
  if (!label) return;
  setLabel(label);
  editor.mark();
}

function open(given, matches = null) {
  const leaving = editor.passage;
  if (leaving?.edited && !leaving.left && !leaving.saved) drafts.set(leaving.text, leaving);
  const passage = (given && !given.saved && !given.edited && drafts.get(given.text)) || given;
  editor.open(passage && { ...passage, spans: withCurrentLabels(passage.spans), left: false });
  const note = passage?.saved ? "Answered before" : matches ? `Matches left: ${matches}` : "";
  $("where").textContent = [note, passage?.where].filter(Boolean).join(" · ");
  panels.drawAnswers({ answered: 0, ...overview }, passage?.text, reopen);
  if (passage) update(guess);
}

// A passage arrives at once, with older guesses. These are of a model that has read every answer,
// and fill in only the labels that the user has not been through.
async function guess() {
  const { passage } = editor;
  const { spans, labels } = await call("guess", { text: passage.text });
  if (passage !== editor.passage) return;
  if (!labels.every((label) => editor.labels.includes(label))) return; // asked again once known
  const settled = (span) => passage.checked.includes(span.label);
  const isSettled = (span) => settled(span) || (passage.edited && passage.guessed.includes(span.label));
  const kept = passage.spans.filter((span) => isSettled(span) || span.score === undefined);
  const isFree = (span) => kept.every((other) => other.end <= span.start || other.start >= span.end);
  const added = spans.filter((span) => !isSettled(span) && isFree(span));
  passage.guesses = [...passage.guesses.filter(isSettled), ...added];
  passage.spans = [...kept, ...added].sort((a, b) => a.start - b.start);
  passage.guessed = labels;
  const same = (span) => span.start === editor.chosen?.start && span.end === editor.chosen?.end;
  editor.chosen = passage.spans.find(same) ?? null;
  editor.draw();
}

async function next() {
  const { passage, matches } = await call("next", { query: editor.query });
  if (!passage && editor.query) {
    panels.notify(`No unanswered passage holds “${editor.query}”.`);
    editor.query = "";
    if (editor.passage && !editor.passage.left) return editor.draw();
    $("search").value = "";
    return next();
  }
  open(passage, matches);
}

const accept = change(async () => {
  const { passage, labels } = editor;
  if (!passage) return;
  if (!labels.length) return $("new-label").focus();
  const { text, spans, guesses, saved } = passage;
  const reply = await call("answer", { text, spans, guesses, saved, labels });
  if (reply.conflict) {
    await refresh();
    const isNew = (span) => !spans.some((own) => ["start", "end", "label"].every((key) => own[key] === span[key]));
    open({ ...passage, spans: [...spans, ...reply.saved.filter(isNew)], saved: reply.saved, checked: labels });
    return panels.notify("Another tab answered this passage. Both sets of marks are shown: check them, and accept again.");
  }
  tab.done.push({ ...passage, accepted: reply.saved });
  Object.assign(passage, { saved: reply.saved, left: true });
  await next();
});

const skip = change(async () => {
  const { passage } = editor;
  if (!passage) return;
  if (!passage.saved) {
    await call("skip", { text: passage.text });
    tab.done.push({ ...passage });
  }
  passage.left = true;
  await next();
});

const undo = change(async () => {
  const last = tab.done.pop();
  if (!last) return panels.notify("This tab has nothing to undo. Click an answer to reopen it.");
  const { accepted, ...passage } = last;
  const { saved } = await call("undo", { text: passage.text, accepted, leaving: editor.passage?.text ?? "" });
  open({ ...passage, saved, edited: true });
});

const reopen = change(async (text) => {
  const passage = await call("reopen", { text, leaving: editor.passage?.text ?? "" });
  await refresh();
  open(passage);
  $("passage").focus();
});

const labelActions = {
  rename: change((label, name) => call("rename", { label, name })),
  remove: change((label) => call("remove", { label })),
  aim: change(async (label) => {
    await call("aim", { label });
    if (label) setLabel(label);
    if (label && !editor.passage?.edited) await next();
  }),
};

async function explain() {
  const { passage, target, chosen } = editor;
  if (!target) return editor.stepMark(1);
  const explanation = await call("explain", { text: passage.text, start: target.start, end: target.end });
  if (passage !== editor.passage || chosen !== editor.chosen) return;
  panels.drawWhy([...passage.text].slice(target.start, target.end).join(""), explanation, editor.labels);
}

async function tryText() {
  const text = $("try").value;
  const { spans } = await call("guess", { text });
  if (text === $("try").value) panels.drawTried(text, spans, editor.labels);
}

async function save() {
  if ($("save").disabled) return;
  Object.assign($("save"), { disabled: true, textContent: "Tuning and saving…" });
  await attempt(async () => panels.notify((await call("save")).message));
  Object.assign($("save"), { disabled: false, textContent: "Save pipeline" });
}

function onSubmit(id, action) {
  const run = change(action);
  $(id).onsubmit = (event) => {
    event.preventDefault();
    $("passage").focus();
    run();
  };
}

onSubmit("label-form", async () => {
  const names = $("new-label").value.split(/[,，、]/).map((name) => name.trim()).filter(Boolean);
  await call("add", { labels: names });
  $("new-label").value = "";
  editor.label = names[0] ?? editor.label;
});
onSubmit("search-form", async () => {
  editor.query = $("search").value.trim();
  await (editor.query ? next() : editor.draw());
});
$("search").oninput = () => {
  if (!$("search").value) editor.query = "";
  attempt(refresh);
};
let typing;
$("try").oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(() => attempt(tryText), 150);
};
$("more").onclick = () => {
  shownAnswers *= 4;
  attempt(refresh);
};
for (const [id, action] of Object.entries({ accept, skip, undo, save })) $(id).onclick = () => action();
// A click leaves the focus and the selection in the passage, so Enter goes on meaning Accept.
document.addEventListener("mousedown", (event) => {
  if (!event.target.closest("button")) return;
  event.preventDefault();
  $("passage").focus();
});

const KEYS = {
  enter: accept,
  s: skip,
  u: undo,
  w: () => attempt(explain),
  a: () => labelActions.aim(overview.aim === editor.label ? null : editor.label),
  e: () => $("answers").querySelector("button")?.focus(),
  l: () => $("new-label").focus(),
  t: () => $("try").focus(),
  "/": () => $("search").select(),
  " ": () => editor.mark(),
  delete: () => editor.remove(),
  backspace: () => editor.remove(),
  escape: () => editor.choose(null),
  arrowup: () => editor.stepMark(-1),
  arrowdown: () => editor.stepMark(1),
  arrowleft: (event) => editor.stepWord(-1, event.shiftKey),
  arrowright: (event) => editor.stepWord(1, event.shiftKey),
};
const CONTROL_KEYS = { s: save, z: undo };

document.addEventListener("keydown", (event) => {
  // On a keyboard without Latin letters or plain digits, a key is known by its place.
  const place = event.code.match(/^(?:Key|Digit)(.)$/)?.[1].toLowerCase();
  const key = /^[a-z/]/i.test(event.key) ? event.key.toLowerCase() : (place ?? event.key);
  if (event.isComposing || event.altKey) return;
  if (event.target.matches("input, textarea")) {
    if (key !== "escape") return;
    return $("passage").focus();
  }
  if (event.target.matches("button") && ["enter", " "].includes(key)) return;
  const label = /^[1-9]$/.test(key) && (() => pickLabel(editor.labels[key - 1]));
  const action = event.ctrlKey || event.metaKey ? CONTROL_KEYS[key] : label || KEYS[key];
  if (!action) return;
  event.preventDefault();
  if (!event.repeat || key.startsWith("arrow")) action(event);
});

await update(async () => {
  Object.assign(editor, { label: tab.label, query: ($("search").value = tab.query) });
  await refresh();
  takeLabels();
  if (tab.passage && !tab.passage.left) open(tab.passage);
  else await next();
  $(editor.labels.length ? "passage" : "new-label").focus();
});
setInterval(() => busy || attempt(refresh), POLL_MS);
