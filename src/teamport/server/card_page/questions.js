// A question as a form, and an approval as its action with two buttons.
import { control } from "./controls.js";
import { button, el, exactly, longText, set } from "./dom.js";
import { Schema } from "./schema.js";

const ARMING_MILLISECONDS = 700;

/** `answer(value, deed)` sends the answer. The deed is what the person did, in words. */
export function questionPanel(question, action, answer) {
  const complaint = set(el("p.text"), { id: "complaint", role: "alert" });
  if (question.kind !== "approval") {
    const message = set(longText(question.message), { id: "question" });
    return [message, answerForm(question, complaint, answer)];
  }

  const message = el("div.text", question.message); // Whole: it may end with a payload.
  const approve = button("button.main", "Approve", () => answer(true, "approved an action"));
  const refuse = button("button", "Refuse", () => answer(false, "refused an action"));
  // They appear where the last question's button was, so a click meant for that must miss them.
  const buttons = set(el("fieldset.row", approve, refuse), { disabled: true });
  setTimeout(() => (buttons.disabled = false), ARMING_MILLISECONDS);
  return [message, action && actionBox(action), complaint, buttons];
}

/** All that is to be approved, with nothing cut or reworded. */
function actionBox({ tool, arguments: pairs }) {
  const list = el("dl");
  for (const [name, json] of pairs) {
    const text = json.startsWith('"') && JSON.parse(json);
    const value = text ? el("div.text", exactly(text)) : el("pre.text", exactly(json));
    list.append(el("dt", exactly(name)), el("dd", value));
  }
  const box = el("div.box.field", el("code.text", el("b", exactly(tool))), pairs.length && list);
  return set(box, { role: "group", ariaLabel: "Action" });
}

function answerForm(question, complaint, answer) {
  const place = { labelledBy: "question", isRequired: true };
  const { node, read } = control(new Schema(question.schema), place);
  if (question.kind === "text") node.placeholder ||= "Your answer";

  // Not `onsubmit`: a host's sandbox may forbid forms to be submitted.
  const submit = () => form.reportValidity() && answer(read() ?? null, "answered a question");
  const sender = button("button.main", "Send", submit);
  const form = el("form.stack", node, complaint, el("div.row", sender));
  form.onkeydown = (event) => {
    const isInField = event.target.matches("input, textarea:not(.json)");
    if (event.key !== "Enter" || event.shiftKey || event.isComposing || !isInField) return;
    event.preventDefault();
    if (!event.repeat) submit();
  };
  return form;
}
