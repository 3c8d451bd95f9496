// A value, laid out from its schema. Only what is on show is drawn, so any size opens at once.
import { count, el, folded, inPages, longText, set } from "./dom.js";
import { Schema, isObject } from "./schema.js";

const DEEPEST_UNFOLDED = 2;
const LONGEST_BESIDE_ITS_LABEL = 120;
const LONGEST_CELL = 60;
const MOST_COLUMNS = 6;

const isNested = (value) => typeof value === "object" && Object.keys(value ?? {}).length > 0;

export function layOut(value, schema = new Schema(), depth = 0) {
  if (typeof value === "boolean") return el("span", value ? "Yes" : "No");
  if (typeof value === "number") return el("span", String(value));
  if (typeof value === "string" && value) return longText(value);
  if (!isNested(value)) return el("span.faint", "None");
  const isList = Array.isArray(value);
  if (depth > DEEPEST_UNFOLDED) {
    const size = count(Object.keys(value).length, isList ? "item" : "field");
    return folded(size, () => layOut(value, schema, DEEPEST_UNFOLDED));
  }
  if (!isList) return fieldList(value, schema, depth);
  return table(value, schema.items) ?? itemList(value, schema.items, depth);
}

function fieldList(object, schema, depth) {
  const known = schema.names.filter((name) => Object.hasOwn(object, name));
  const list = el("dl");
  const more = inPages(list, [...new Set([...known, ...Object.keys(object)])], (name) => {
    const [value, field] = [object[name], schema.field(name)];
    const wide = isNested(value) || value?.length > LONGEST_BESIDE_ITS_LABEL ? ".wide" : "";
    return [
      set(el(`dt${wide}`, schema.label(name)), { title: field.rules.description }),
      el(`dd${wide}`, layOut(value, field, depth + 1)),
    ];
  });
  return el("div", list, more);
}

function itemList(items, schema, depth) {
  const list = el("ul");
  const more = inPages(list, items, (item) => el("li", layOut(item, schema, depth + 1)));
  return el("div", list, more);
}

/** Null unless these are a few columns of short values. */
function table(rows, schema) {
  const isShort = (cell) => !isNested(cell) && !(cell?.length > LONGEST_CELL);
  if (!rows.every((row) => isObject(row) && Object.values(row).every(isShort))) return null;
  const names = [...new Set(rows.flatMap(Object.keys))];
  if (!names.length || names.length > MOST_COLUMNS) return null;

  const headings = names.map((name) => el("th", schema.label(name)));
  const body = el("tbody");
  const cells = (row) => names.map((name) => el("td", layOut(row[name])));
  const more = inPages(body, rows, (row) => el("tr", ...cells(row)));
  const whole = el("table", el("thead", el("tr", ...headings)), body);
  return el("div", set(el("div.scroll", whole), { tabIndex: 0 }), more);
}
