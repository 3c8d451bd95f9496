// Keeps the host's model up with the task. A host may pass these words on as the user's own, so
// they hold nothing that an agent wrote: the model gets that from `wait_task`.
import { request } from "./host.js";
import { isOver } from "./show.js";

const stateOf = ({ status, question }) => question?.id ?? status;

export class Model {
  /** The state that it last heard of. Null while its own call blocks, as that will tell it. */
  #knows = null;
  /** What the person has done on the card. Each update replaces the last, so each lists them all. */
  #deeds = [];

  /** Its own call has returned this. */
  got(result) {
    this.#knows = stateOf(result) ?? "nothing";
  }

  /** `deed` is what the person did to bring this state about, if anything. */
  async tell(result, deed) {
    if (!this.#knows || this.#knows === stateOf(result)) return;
    this.#knows = stateOf(result);
    if (deed) this.#deeds.push(deed);

    const deeds = this.#deeds.join(", then ");
    const state = `Task ${result.task_id} is now ${result.status}.`;
    const next = `Call wait_task for ${isOver(result) ? "its result" : "the latest"}.`;
    const context = `${deeds && `On the task's card, the user ${deeds}. `}${state} ${next}`;
    await say("ui/update-model-context", context);

    // Context waits for the next message. Someone who acted here has sent none, so the card does.
    if (deeds && isOver(result)) {
      await say("ui/message", `On the card, I ${deeds}. ${state} ${next}`, { role: "user" });
    }
  }
}

/** A host may take either kind, or neither. */
const say = (method, text, more) =>
  request(method, { ...more, content: [{ type: "text", text }] }).catch(() => {});
