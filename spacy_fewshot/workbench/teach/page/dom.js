// Building elements. Strings only ever become text nodes, so nobody's text can become markup.

export const $ = (id) => document.getElementById(id);

export function element(tag, { hue, share, attributes = {}, ...properties } = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  if (hue !== undefined) made.style.setProperty("--hue", hue);
  if (share !== undefined) made.style.setProperty("--share", `${100 * share}%`);
  made.append(...children);
  return made;
}

const HUES = [205, 28, 145, 320, 52, 262, 178, 355, 95];

export function hueOf(label, labels) {
  const index = Math.max(labels.indexOf(label), 0);
  return HUES[index % HUES.length] + 13 * Math.floor(index / HUES.length);
}

// Text nodes and <mark>s. Offsets count code points, as Python does. A mark may lie inside another.
export function marked(text, spans, properties) {
  const characters = [...text];
  const waiting = [...spans].sort((a, b) => a.start - b.start || b.end - a.end);
  function nodes(from, to) {
    const found = [];
    while (waiting.length && waiting[0].start < to) {
      const span = waiting.shift();
      const [start, end] = [Math.max(span.start, from), Math.min(span.end, to)];
      found.push(characters.slice(from, start).join(""));
      found.push(element("mark", properties(span), ...nodes(start, end)));
      from = end;
    }
    return [...found, characters.slice(from, to).join("")];
  }
  return nodes(0, characters.length);
}
