// Between the browser's selection and offsets in a passage. The browser counts UTF-16 units.

const points = (text) => [...text].length;

function segments(text, granularity) {
  let end = 0;
  return [...new Intl.Segmenter(undefined, { granularity }).segment(text)].map(({ segment }) => ({
    start: end,
    end: (end += points(segment)),
    blank: !segment.trim(),
  }));
}

export const words = (text) => segments(text, "word").filter((word) => !word.blank);

// As `cuts_a_word` in Python: between two digits, or two letters of a script that has spaces.
const UNSPACED = /[\p{sc=Han}\p{sc=Hira}\p{sc=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Laoo}\p{sc=Khmr}\p{sc=Mymr}\p{sc=Tibt}ー]/u;
const INSIDE_A_WORD = /^(?:\p{Nd}{2}|(?!\p{Ll}\p{Lu})(?:(?![\p{VS}\u20e3])[\p{L}\p{M}]){2})/u;

function wholeWords(text, start, end) {
  const characters = [...text];
  function cutsAWord(at) {
    const pair = characters.slice(at - 1, at + 1).join("");
    return at > 0 && INSIDE_A_WORD.test(pair) && !UNSPACED.test(pair);
  }
  while (cutsAWord(start)) start -= 1;
  while (cutsAWord(end)) end += 1;
  return { start, end };
}

// The selected part of `box`, cutting no character or word, and without white space at its edges.
export function selected(box) {
  const selection = getSelection();
  if (selection.isCollapsed || !selection.getRangeAt(0).intersectsNode(box)) return null;
  function offset(node, at) {
    const before = new Range();
    before.selectNodeContents(box);
    const side = before.comparePoint(node, at);
    if (side < 0) return 0;
    if (side === 0) before.setEnd(node, at);
    return points(before.toString());
  }
  const range = selection.getRangeAt(0);
  const start = offset(range.startContainer, range.startOffset);
  const end = offset(range.endContainer, range.endOffset);
  const held = segments(box.textContent, "grapheme").filter(
    (character) => !character.blank && character.start < end && character.end > start,
  );
  return held.length ? wholeWords(box.textContent, held[0].start, held.at(-1).end) : null;
}

export function rangeOf(box, { start, end }) {
  function place(offset) {
    const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT);
    while (walker.nextNode()) {
      const characters = [...walker.currentNode.data];
      if (offset <= characters.length) {
        return [walker.currentNode, characters.slice(0, offset).join("").length];
      }
      offset -= characters.length;
    }
  }
  const range = new Range();
  range.setStart(...place(start));
  range.setEnd(...place(end));
  return range;
}

export function select(box, span) {
  getSelection().removeAllRanges();
  if (span) getSelection().addRange(rangeOf(box, span));
}

// Underlines what was searched for.
export function underline(box, query) {
  const parts = query.split(/\s+/).map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"));
  const text = box.textContent;
  const matches = query ? [...text.matchAll(new RegExp(parts.join("\\s+"), "giu"))] : [];
  const ranges = matches.map((match) => {
    const start = points(text.slice(0, match.index));
    return rangeOf(box, { start, end: start + points(match[0]) });
  });
  CSS.highlights?.set("found", new Highlight(...ranges));
}
