// Form controls, chosen from a schema. Each is a `node`, and a `read` that is undefined if empty.
import { PAGE, button, el, parseOr, set } from "./dom.js";
import { isObject } from "./schema.js";

export const FIELDS = "input, textarea, select";

const DEEPEST_FORM = 6;
const MOST_RADIOS = 7;
const INPUT_TYPES = new Map(Object.entries({ date: "date", email: "email", uri: "url" }));
const EXAMPLES = new Map(
  Object.entries({ "date-time": "2030-12-31T18:30:00Z", time: "18:30:00Z" }),
);

let lastName = 0;

export function control(schema, { labelledBy, isRequired, depth = 0 }) {
  const made = fitting(schema, { labelledBy, depth, required: isRequired && !schema.isNullable });
  made.node.setAttribute("aria-labelledby", labelledBy);
  return made;
}

function fitting(schema, place) {
  const { type, choices, rules, names } = schema;
  const { required, depth } = place;
  if (choices?.length > MOST_RADIOS) return menu(choices, rules.default, required);
  if (choices) return options("radio", choices, [rules.default], required);
  if (type === "boolean") return options("radio", [true, false], [rules.default], required);
  if (type === "string") return textBox(rules, required);
  if (type === "number" || type === "integer") return numberBox(schema, required);
  if (depth > DEEPEST_FORM) return jsonBox(type, place);
  if (names.length) return required || !depth ? fields(schema, depth) : optional(schema, place);
  if (type !== "array" || !isObject(rules.items) || rules.prefixItems) return jsonBox(type, place);
  const { items } = schema;
  if (!items.choices) return rows(items, rules, place);
  return options("checkbox", items.choices, [rules.default ?? []].flat(), required);
}

function textBox({ format, minLength, default: value }, required) {
  const type = INPUT_TYPES.get(format);
  const node = type ? set(el("input"), { type }) : set(el("textarea"), { rows: 1 });
  // No `maxLength`: it would cut pasted text short in silence, where the server says why not.
  set(node, { required, minLength, value, placeholder: EXAMPLES.get(format) });
  return { node, read: () => node.value || undefined };
}

function numberBox({ type, rules }, required) {
  // Past this, JavaScript would send another number than the one typed.
  const limit = type === "integer" ? Number.MAX_SAFE_INTEGER : undefined;
  const [min, max] = [rules.minimum ?? (limit && -limit), rules.maximum ?? limit];
  const node = set(el("input"), { type: "number", step: "any", required, min, max });
  set(node, { value: rules.default });
  return { node, read: () => (node.value ? node.valueAsNumber : undefined) };
}

function jsonBox(type, { required, depth }) {
  const placeholder = type ? `A JSON ${type}` : "Text, or JSON";
  const node = set(el("textarea.json"), { required, placeholder });
  // A whole answer goes as it was typed, since the server reads JSON text itself.
  return { node, read: () => (depth ? parseOr(node.value, node.value || undefined) : node.value) };
}

function wording(choice) {
  if (typeof choice === "boolean") return choice ? "Yes" : "No";
  return typeof choice === "string" ? choice : JSON.stringify(choice);
}

function options(type, choices, chosen, isRequired) {
  const [name, required] = [`option-${++lastName}`, isRequired && type === "radio"];
  const inputs = choices.map((choice) =>
    set(el("input"), { type, name, required, checked: chosen.includes(choice) }),
  );
  const labels = choices.map((choice, index) =>
    el("label.option", inputs[index], el("span.text", wording(choice))),
  );
  function read() {
    const picked = choices.filter((_, index) => inputs[index].checked);
    if (type === "radio") return picked[0];
    return picked.length || isRequired || chosen.length ? picked : undefined;
  }
  return { node: el("fieldset", ...labels), read };
}

function menu(choices, chosen, required) {
  const item = (choice) => set(el("option", wording(choice)), { selected: choice === chosen });
  const blank = set(el("option", "Choose…"), { value: "" });
  const node = set(el("select", blank, ...choices.map(item)), { required });
  return { node, read: () => choices[node.selectedIndex - 1] };
}

function fields(schema, depth) {
  const node = el(depth ? "fieldset.stack.nest" : "fieldset.stack");
  const readers = schema.names.map((name) => {
    const [field, id] = [schema.field(name), `field-${++lastName}`];
    const isRequired = Boolean(schema.rules.required?.includes(name));
    const made = control(field, { labelledBy: id, isRequired, depth: depth + 1 });
    const label = set(el("span", schema.label(name)), { id });
    const note = (!isRequired || field.isNullable) && el("small", " optional");
    const help = field.rules.description && el("small.text", field.rules.description);
    node.append(el("div.field", el("div.label", label, note), help, made.node));
    return () => [name, made.read() ?? (isRequired ? null : undefined)];
  });
  const filled = () => readers.map((read) => read()).filter(([, value]) => value !== undefined);
  return { node, read: () => Object.fromEntries(filled()) };
}

/** A list of at most one, so that its required fields bind only once it is added. */
function optional(schema, place) {
  const { node, read } = repeated(() => fields(schema, place.depth + 1), { most: 1 });
  return { node, read: () => read()[0] };
}

function rows(item, { minItems = 0, maxItems }, { labelledBy, depth, required }) {
  const make = () => control(item, { labelledBy, isRequired: true, depth: depth + 1 });
  const atFirst = required ? Math.min(Math.max(minItems, depth ? 0 : 1), PAGE) : 0;
  const { node, read } = repeated(make, { atFirst, most: maxItems });
  return { node, read: () => (required || read().length ? read() : undefined) };
}

/** As many controls as the person adds. */
function repeated(make, { atFirst = 0, most = Infinity }) {
  const present = new Set();
  const adder = button("button.link", "Add", () =>
    add().querySelector(`${FIELDS}, button`).focus(),
  );
  const node = el("fieldset.field", adder);
  function add() {
    const made = make();
    const remover = button("button.link", "Remove", () => {
      present.delete(made);
      row.remove();
      set(adder, { hidden: false }).focus();
    });
    const row = el("div.entry", made.node, remover);
    present.add(made);
    adder.before(row);
    adder.hidden = present.size >= most;
    return row;
  }
  while (present.size < atFirst) add();
  return { node, read: () => [...present].map(({ read }) => read() ?? null) };
}
