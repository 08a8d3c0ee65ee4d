// Building elements, for the report and the live page. Text only ever enters as text nodes.

const RIGHT_TO_LEFT = /[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]/g;
const LONG = 5000; // A text with more characters is laid out in blocks of lines,
const BLOCK = 40; // so that the browser lays out only the part that is in view.

export function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

export const count = (number) => number.toLocaleString("en");

/** The direction of most of a text's words. The first word alone may be a foreign name. */
export function direction(text) {
  const words = text.match(/\p{L}+/gu) ?? [];
  const fromRight = words.filter((word) => word.search(RIGHT_TO_LEFT) >= 0).length;
  return fromRight > 0 && 2 * fromRight >= words.length ? "rtl" : "ltr";
}

/** Someone's text, with its line breaks kept and each line in its own direction. */
export function textBox(text, className = "") {
  const mixed = text.search(RIGHT_TO_LEFT) >= 0;
  if (!mixed && text.length <= LONG) return make("pre", { className }, text);
  const lines = text.split("\n");
  const laid = (some) =>
    mixed ? some.map((line) => make("div", { dir: direction(line) }, line)) : some.join("\n");
  if (text.length <= LONG) return make("pre", { className }, laid(lines));
  const blocks = [];
  for (let i = 0; i < lines.length; i += BLOCK) {
    blocks.push(make("div", { className: "lines" }, laid(lines.slice(i, i + BLOCK))));
  }
  return make("pre", { className, tabIndex: 0 }, blocks);
}
