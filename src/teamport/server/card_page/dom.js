// Building the page. What an agent or a user wrote gets there through `write`, so only as text.

export const $ = (id) => document.getElementById(id);

// Control characters but for tab and line ends, and those that reorder the text after them.
const ACTIVE = /(?![\t\n]|\r\n)[\p{Cc}\u202a-\u202e\u2066-\u2069]/gu;
// Prose needs some of these, to join emoji or Persian letters. An action must hide nothing.
const UNSEEN = /[\p{Cf}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}\r]/gu;

const spellOut = (text, marks) =>
  text.replace(marks, (mark) => `\\u{${mark.codePointAt(0).toString(16)}}`);

/** With every invisible character spelled out, so that one action cannot read as another. */
export const exactly = (text) => spellOut(text, UNSEEN);

/** Replaces a node's children. Empty ones are left out, and all but nodes become text. */
export function write(node, ...children) {
  const asNode = (child) => (child instanceof Node ? child : spellOut(String(child), ACTIVE));
  node.replaceChildren(...children.filter(Boolean).map(asNode));
  return node;
}

/** `el("p.faint", child, ...)` */
export function el(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = document.createElement(tag);
  node.classList.add(...classes);
  return write(node, ...children);
}

/** Sets those of the properties that have a value. */
export function set(node, properties) {
  for (const [name, value] of Object.entries(properties)) if (value != null) node[name] = value;
  return node;
}

/** The style sheet gives each status, and each kind of step, its colour. */
export function toned(node, tone) {
  node.dataset.tone = tone;
  return node;
}

export const button = (selector, label, onclick) =>
  set(el(selector, label), { type: "button", onclick });

/** Draws only when `key` changes, so that an update never wipes what the person is typing. */
export function redraw(part, key, draw) {
  if (part.dataset.key === key) return;
  part.dataset.key = key;
  write(part, ...draw());
}

export const figure = (number) => number.toLocaleString("en");
export const count = (number, noun) => `${figure(number)} ${noun}${number === 1 ? "" : "s"}`;

/** `price_eur` and `priceEur` are both "Price eur". */
export function inWords(name) {
  const spaced = name
    .replace(/(?<=[a-z])[A-Z](?=[a-z])/g, (capital) => ` ${capital.toLowerCase()}`)
    .replaceAll("_", " ");
  return spaced.trim().replace(/^./, (first) => first.toUpperCase()) || name;
}

export function parseOr(json, fallback) {
  try {
    return JSON.parse(json);
  } catch {
    return fallback;
  }
}

export const PAGE = 20;

/** Draws the first items into `parent`. Returns the button that draws more, if any are left. */
export function inPages(parent, items, draw) {
  let drawn = 0;
  const more = button("button.link", "", () => drawUpTo(drawn * 5));
  function drawUpTo(end) {
    for (const item of items.slice(drawn, end)) parent.append(...[draw(item)].flat());
    drawn = end;
    write(more, `Show more (${figure(items.length - drawn)} left)`);
    more.hidden = drawn >= items.length;
  }
  drawUpTo(PAGE);
  return !more.hidden && more;
}

const LONGEST_TEXT = 1500;

export function longText(text) {
  if (text.length <= LONGEST_TEXT) return el("div.text", text);
  const showAll = button("button.link", `Show all ${count(text.length, "character")}`, () => {
    const whole = set(el("div.text.scroll", text), { tabIndex: 0 });
    write(node, whole);
    whole.focus();
  });
  const node = el("div", el("div.text", `${text.slice(0, LONGEST_TEXT)}…`), showAll);
  return node;
}

/** `draw` runs when it is first opened, and may be async. */
export function folded(summary, draw) {
  const details = el("details", el("summary", summary));
  details.addEventListener("toggle", async () => details.append(await draw()), { once: true });
  return details;
}
