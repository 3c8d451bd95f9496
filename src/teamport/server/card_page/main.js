// Follows one task through the server's `task_card` tool, and passes on what the person does.
import { $, parseOr, write } from "./dom.js";
import { Refusal, callTool, connect, host, textOf } from "./host.js";
import { Model } from "./model.js";
import { isOver, showAsReturned, showCall, showNoTask, showNotice, showTask } from "./show.js";

const model = new Model();

const card = {
  /** What the model's own call returned. Null for as long as that call blocks. */
  returned: null,
  /** The task as the server last showed it. */
  view: null,
  /** Raised whenever a reply that is on its way would be out of date. */
  turn: 0,
  isInViewport: true,
};

const sleep = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000));

/** Shows each change until the task ends. The server holds a call until there is one. */
async function follow(which) {
  const turn = ++card.turn;
  // Most calls return, and an old card gets its result, before it is worth looking for the task.
  let pause = which.call ? 0.4 : 0;
  let isOutOfTouch = false;
  for (;;) {
    await sleep(pause);
    // A question may wait for days, so a card that nobody can see stops asking after it.
    const canIdle = pause && (isOutOfTouch || card.view?.result.status !== "working");
    while (canIdle && (document.hidden || !card.isInViewport)) await sleep(0.25);
    if (turn !== card.turn) return;
    const reply = await callTool("task_card", which).catch((error) => error);
    if (turn !== card.turn) return;

    if (reply.structuredContent?.result) {
      if (isOutOfTouch) showNotice("");
      const { result, version } = take(reply);
      if (isOver(result)) return;
      pause = version === which.seen ? 1 : 0.1;
      which = { task_id: result.task_id, seen: version };
      isOutOfTouch = false;
    } else {
      isOutOfTouch = Boolean(which.task_id);
      if (isOutOfTouch) loseTouch(reply);
      if (reply instanceof Refusal) return;
      pause = Math.min(Math.max(pause * 1.5, 1), which.call ? 3 : 15);
      which = { ...which, seen: undefined }; // So that the next call is not held.
    }
  }
}

/** The server is away, or has refused: the task may have expired. */
function loseTouch(error) {
  const isFinal = error instanceof Refusal;
  showNotice(isFinal ? error.message : "The server cannot be reached. Trying again…");
  if (isFinal || !card.view) showAsReturned(card.returned ?? {});
}

function take({ structuredContent: view, _meta }, deed) {
  const { task_id, question } = view.result;
  const which = { task_id, question_id: question?.id, secret: _meta?.["teamport/secret"] };
  card.view = view;
  showTask(view, (answer, deed) => act(deed, () => callTool("task_card", { ...which, answer })));
  model.tell(view.result, deed);
  return view;
}

function cancel() {
  const { task_id } = card.view.result;
  act("cancelled the task", async () => {
    const { structuredContent } = await callTool("cancel_task", { task_id });
    if (structuredContent.status !== "cancelled") throw new Refusal("It had already ended.");
    return callTool("task_card", { task_id });
  });
}

async function act(deed, call) {
  if (document.body.ariaBusy === "true") return;
  document.body.ariaBusy = "true";
  showNotice("");
  card.turn++;
  const { task_id, question } = card.view.result;
  try {
    const reply = await call();
    $("panel").focus({ preventScroll: true });
    take(reply, deed);
  } catch (error) {
    await callTool("task_card", { task_id }).then(take, () => {});
    const now = card.view.result;
    if (isOver(now) || now.question?.id !== question?.id) {
      showNotice("The task had already moved on. The timeline shows what counted.");
    } else {
      // The schema that ends a refusal is there for models.
      const [complaint] = error.message.split(" Answer again, to this schema");
      write($("complaint") ?? $("notice"), complaint);
    }
  }
  document.body.ariaBusy = "false";
  if (!isOver(card.view.result)) follow({ task_id, seen: card.view.version });
}

/** The model's call is over, and no task came of it. */
function endWithoutTask(tone, status, reason) {
  card.turn++;
  showNoTask(tone, status, reason);
}

$("cancel").onclick = cancel;
new IntersectionObserver((changes) => {
  card.isInViewport = changes.at(-1).isIntersecting;
}).observe(document.documentElement);

connect({
  "ui/notifications/tool-input"({ arguments: args = {} }) {
    if (card.turn) return;
    const tool = host.context.toolInfo?.tool;
    showCall(tool, args);
    follow({ call: { tool: tool?.name, arguments: args } });
  },
  "ui/notifications/tool-result"(result) {
    const returned = result.structuredContent ?? parseOr(textOf(result));
    if (card.returned || !(returned?.task_id || result.isError)) return;
    card.returned = returned ?? {};
    model.got(card.returned);
    if (returned?.task_id) follow({ task_id: returned.task_id });
    else endWithoutTask("failed", "Refused", textOf(result));
  },
  "ui/notifications/tool-cancelled"() {
    if (card.returned) return;
    model.got((card.returned = {}));
    if (!card.view) endWithoutTask("cancelled", "Cancelled", "The call was stopped.");
  },
  "ui/resource-teardown"() {
    card.turn++;
  },
});
