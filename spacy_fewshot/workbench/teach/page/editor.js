// The passage on the screen and its marks.

import { $, hueOf, marked } from "./dom.js";
import { select, selected, underline, words } from "./selection.js";

const box = $("passage");
// A line break in mid-sentence is shown as a space, which leaves every offset as it is.
const WRAP = /(?<=[^\n]{50}[\p{L}\d,])\r?\n(?=\p{Ll})|(?<=[^\n]{50} \p{Ll}+,?)\r?\n(?=\S)/gu;

function isOnWords(mark, { clientX: x, clientY: y }) {
  const range = new Range();
  range.selectNodeContents(mark);
  const holds = (r) => r.left - 4 <= x && x <= r.right + 4 && r.top - 4 <= y && y <= r.bottom + 4;
  return [...range.getClientRects()].some(holds);
}

export class Editor {
  passage = null; // { text, where, spans, guesses, saved, edited }
  labels = [];
  label = null; // the one that a new mark gets
  query = "";
  chosen = null; // the mark that keys act on
  #word = null; // { anchor, focus }: the words selected by keyboard
  #dragging = false;
  #stale = false;

  constructor(onChange) {
    this.onChange = onChange;
    box.addEventListener("mousedown", (event) => (this.#dragging = event.button === 0));
    document.addEventListener("mouseup", (event) => this.#released(event));
  }

  open(passage) {
    this.passage = passage;
    this.chosen = this.#word = null;
    this.draw();
    box.closest("main").scrollTop = 0;
  }

  draw() {
    if ((this.#stale = this.#dragging)) return;
    const selection = this.#word && selected(box);
    box.classList.toggle("empty", !this.passage);
    if (this.passage) {
      const { length } = this.passage.text;
      box.classList.toggle("long", length + 50 * this.passage.text.split("\n").length > 700);
      const text = this.passage.text.replace(WRAP, (wrap) => (wrap === "\n" ? " " : "\r "));
      box.replaceChildren(...marked(text, this.passage.spans, (span) => this.#look(span)));
      if (selection) select(box, selection);
    } else {
      box.replaceChildren("Every passage has been answered or skipped.");
    }
    underline(box, this.query);
    this.onChange();
  }

  #look(span) {
    const score = span.score === undefined ? "" : `Score ${span.score.toFixed(2)}. `;
    return {
      span,
      hue: hueOf(span.label, this.labels),
      className: span === this.chosen ? "chosen" : "",
      title: `${score}Click the words to remove the mark, or the tag to relabel it or ask why.`,
      attributes: { "data-label": span.label },
    };
  }

  #released(event) {
    if (!this.#dragging) return;
    this.#dragging = false;
    if (!this.passage) return;
    this.#word = null;
    const mark = box.contains(event.target) ? event.target.closest("mark") : null;
    if (mark && event.shiftKey) this.choose(mark.span);
    else if (selected(box)) this.mark();
    else if (mark) isOnWords(mark, event) ? this.remove(mark.span) : this.choose(mark.span);
    else if (this.chosen) this.choose(null);
    else if (this.#stale) this.draw();
  }

  // What a key would act on.
  get target() {
    return this.passage && (selected(box) ?? this.chosen);
  }

  // A new mark replaces those that it touches.
  mark() {
    const target = this.target;
    if (!target || !this.label) return;
    const { start, end } = target;
    const apart = (span) => span.end <= start || span.start >= end;
    const kept = this.passage.spans.filter(target.label ? (span) => span !== target : apart);
    this.#edit([...kept, { start, end, label: this.label }]);
  }

  remove(target = this.target) {
    if (!target) return;
    const apart = (span) => span.end <= target.start || span.start >= target.end;
    this.#edit(this.passage.spans.filter(target.label ? (span) => span !== target : apart));
  }

  #edit(spans) {
    Object.assign(this.passage, { spans: spans.sort((a, b) => a.start - b.start), edited: true });
    const word = this.#word;
    this.choose(null);
    this.#word = word;
  }

  choose(span) {
    this.chosen = span;
    this.#word = null;
    select(box, null);
    this.draw();
    box.querySelector(".chosen")?.scrollIntoView({ block: "nearest" });
  }

  stepMark(step) {
    const spans = this.passage?.spans ?? [];
    const at = spans.indexOf(this.chosen);
    this.choose(spans.at(at < 0 ? Math.min(step, 0) : (at + step) % spans.length) ?? null);
  }

  // Moves a selection of whole words, or one end of it. From a mark, it starts as that mark.
  stepWord(step, extend) {
    if (!this.passage) return;
    if (getComputedStyle(box).direction === "rtl") step = -step;
    const all = words(this.passage.text);
    if (this.chosen) {
      const { start, end } = this.chosen;
      this.choose(null);
      this.#word = {
        anchor: all.findIndex((word) => word.end > start),
        focus: all.findLastIndex((word) => word.start < end),
      };
    }
    const from = this.#word?.focus ?? (step > 0 ? -1 : all.length);
    const focus = Math.max(0, Math.min(from + step, all.length - 1));
    const anchor = extend ? (this.#word?.anchor ?? focus) : focus;
    this.#word = { anchor, focus };
    select(box, { start: all[Math.min(anchor, focus)].start, end: all[Math.max(anchor, focus)].end });
  }
}
