// As much of JSON Schema as it takes to label a value or to draw a form. The server validates.
import { inWords } from "./dom.js";

export const isObject = (value) =>
  typeof value === "object" && value !== null && !Array.isArray(value);

const MOST_HOPS = 8;

/** A part of a schema, seen through its references and its `| null`. */
export class Schema {
  constructor(part, root = part) {
    this.root = root;
    this.title = part?.title; // Its own: a referenced model's title names the type, not the field.
    this.rules = isObject(part) ? part : {};
    for (let hops = 0; hops < MOST_HOPS; hops++) {
      const { $ref, anyOf, oneOf, allOf, ...own } = this.rules;
      const options = anyOf ?? oneOf ?? allOf ?? [];
      const real = $ref ? [this.#find($ref)] : options.filter(({ type }) => type !== "null");
      this.isNullable ||= real.length < options.length;
      if (real.length !== 1) break;
      this.rules = { ...real[0], ...own };
    }
    const types = [this.rules.type ?? []].flat();
    const real = types.filter((type) => type !== "null");
    this.isNullable ||= real.length < types.length;
    this.type = real.length === 1 ? real[0] : undefined;
    this.choices = "const" in this.rules ? [this.rules.const] : this.rules.enum;
    this.names = Object.keys(this.rules.properties ?? {});
  }

  get items() {
    return new Schema(this.rules.items, this.root);
  }

  field(name) {
    const { properties, additionalProperties } = this.rules;
    const part = this.names.includes(name) ? properties[name] : additionalProperties;
    return new Schema(part, this.root);
  }

  /** A field's name is put in words. Any other key is data, and stays as it is. */
  label(name) {
    if (!this.names.includes(name)) return name;
    const [title, words] = [String(this.field(name).title ?? ""), inWords(name)];
    return title && title.toLowerCase() !== words.toLowerCase() ? title : words;
  }

  #find(pointer) {
    const step = (part, key) => part?.[key.replaceAll("~1", "/").replaceAll("~0", "~")];
    return pointer.split("/").slice(1).reduce(step, this.root);
  }
}
