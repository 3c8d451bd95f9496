// The card in each state of its task. `card_view.py` makes the view that it draws.
import { FIELDS } from "./controls.js";
import { $, el, inPages, inWords, longText, redraw, toned, write } from "./dom.js";
import { showFiles } from "./files.js";
import { questionPanel } from "./questions.js";
import { Schema } from "./schema.js";
import { showTimeline, showUsage } from "./timeline.js";
import { layOut } from "./values.js";

const STATUSES = {
  working: "Working",
  input_required: "Needs your answer",
  completed: "Completed",
  failed: "Failed",
  cancelled: "Cancelled",
};

export const isOver = ({ status }) => ["completed", "failed", "cancelled"].includes(status);

export const showNotice = (words) => write($("notice"), words);

/** The call itself, until there is something to put in its place. */
export function showCall(tool, args) {
  if (tool) write($("title"), inWords(tool.name.replace(/^(request_task|chat)_/, "")));
  if (!Object.keys(args).length) return;
  redraw($("panel"), "call", () => [layOut(args, new Schema(tool?.inputSchema))]);
}

/** `answer(value, deed)` is called when the person answers the view's question. */
export function showTask(view, answer) {
  const { task_id, status, question } = view.result;
  const panel = $("panel");
  write($("title"), inWords(view.agent));
  showStatus(status, question?.kind === "approval" ? "Needs your approval" : STATUSES[status]);
  if (status !== "working" || panel.dataset.key !== "call") {
    redraw(panel, `${task_id} ${question?.id ?? status}`, () =>
      question ? questionPanel(question, view.action, answer) : outcomePanel(view),
    );
  }
  // Someone who has just answered can type on. No button takes the focus: Enter must not approve.
  if (document.hasFocus() && document.activeElement === panel) panel.querySelector(FIELDS)?.focus();
  showFiles(view);
  showTimeline(view.timeline);
  showUsage(view.usage);
  $("footer").hidden = false;
  $("cancel").hidden = isOver(view.result);
}

export function showNoTask(tone, status, reason) {
  showStatus(tone, status);
  redraw($("panel"), "no task", () => [longText(reason)]);
  for (const id of ["files", "history", "footer"]) $(id).hidden = true;
}

/** With no word from the server, only a result that had ended is still true. */
export function showAsReturned(result) {
  if (isOver(result)) showStatus(result.status, STATUSES[result.status]);
  else showStatus("unknown", "Unavailable");
  redraw($("panel"), "as returned", () => outcomePanel({ result }));
  $("footer").hidden = true;
}

function showStatus(tone, words) {
  // Only on a change, since a screen reader says it each time.
  redraw(toned($("status"), tone), words, () => [words]);
}

function outcomePanel({ result: { status, output, error, ran }, kind, output_schema }) {
  if (status === "completed") {
    if (kind === "chat")
      return [el("h2", `${inWords(output.agent)} replied`), layOut(output.reply)];
    const isPlain = typeof output?.result === "string" && Object.keys(output).length === 1;
    return [isPlain ? layOut(output.result) : layOut(output, new Schema(output_schema))];
  }
  const failure =
    error && el("div.box", el("strong", inWords(error.code)), longText(error.message));
  return [failure && toned(failure, "failed"), ran && effects(ran)];
}

function effects(ran) {
  if (!ran.length) return el("p.faint", "No tool had run.");
  const list = el("ul");
  const more = inPages(list, ran, ({ tool, outcome }) => {
    const words = outcome === "finished" ? " finished" : " started, outcome unknown";
    return el("li", el("code", tool), el("span.faint", words));
  });
  return el("div", el("h2", "May already have taken effect"), list, more);
}
