// A task's artifacts. They are read through the host, as MCP resources.
import { $, button, el, exactly, folded, inPages, longText, redraw, set } from "./dom.js";
import { host, request } from "./host.js";

const LARGEST_PICTURE = 8 * 2 ** 20;
const LARGEST_PREVIEW = 2 ** 20;

export function showFiles({ result: { artifacts = [], task_id }, artifact_sizes: sizes }) {
  redraw($("files"), JSON.stringify([artifacts, sizes]), () => {
    if (!artifacts.length) return [];
    const list = el("div.stack");
    const more = inPages(list, artifacts, (each) => fileBox(each, sizes[each.name]));
    const command = el("small", "To save: ", el("code", `teamport tasks export ${task_id}`));
    return [list, more, !host.capabilities.downloadFile && command];
  });
}

function fileBox({ name, mime_type, uri }, size) {
  const read = async () => (await request("resources/read", { uri })).contents[0];
  const trouble = (error) => el("small.text", `The host could not get it: ${error.message}`);
  const save = () =>
    read()
      .then((resource) =>
        request("ui/download-file", { contents: [{ type: "resource", resource }] }),
      )
      .catch((error) => box.append(trouble(error)));

  const label = el("span", exactly(name), " ", el("small", inUnits(size)));
  const saver = set(button("button.link", "Download", save), { ariaLabel: `Download ${name}` });
  const box = el(
    "div.box.field",
    el("div.row.spread", label, host.capabilities.downloadFile && saver),
  );

  if (/^image\/[\w.+-]+$/.test(mime_type) && size <= LARGEST_PICTURE) {
    // As an image, even an SVG runs no script and loads nothing.
    const picture = ({ blob }) =>
      set(el("img"), { alt: name, src: `data:${mime_type};base64,${blob}` });
    read()
      .then(picture, trouble)
      .then((node) => box.append(node));
  } else if (/^(text\/|application\/json)/.test(mime_type) && size <= LARGEST_PREVIEW) {
    const preview = ({ text }) => longText(text ?? "It is not UTF-8.");
    box.append(folded(el("small", "Preview"), () => read().then(preview, trouble)));
  }
  return box;
}

function inUnits(bytes) {
  if (bytes < 1e3) return `${bytes}\u00a0B`;
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)}\u00a0kB` : `${Math.round(bytes / 1e6)}\u00a0MB`;
}
