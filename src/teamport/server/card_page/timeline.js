// What has happened in the task, and what it has spent.
import { $, count, el, exactly, figure, redraw, set, toned, write } from "./dom.js";
import { host } from "./host.js";

const MOMENTS_SHOWN = 8;
const RECENT_MILLISECONDS = 12 * 3600_000;

let showsAll = false;

export function showTimeline(moments) {
  // The button takes a line itself, so it never stands in for just one.
  const isWhole = showsAll || moments.length <= MOMENTS_SHOWN + 1;
  const left = isWhole ? 0 : moments.length - MOMENTS_SHOWN;
  const shown = moments.slice(left);
  redraw($("timeline"), JSON.stringify(shown), () => shown.map(momentLine));
  $("history").hidden = false;

  function onclick() {
    showsAll = true;
    showTimeline(moments);
    $("timeline").focus({ preventScroll: true });
  }
  set(write($("earlier"), `Show ${count(left, "earlier step")}`), { hidden: !left, onclick });
}

export function showUsage({ model_calls, input_tokens, output_tokens }) {
  const tokens = ` · ${count(input_tokens, "token")} in, ${figure(output_tokens)} out`;
  write($("usage"), count(model_calls, "model call"), input_tokens + output_tokens > 0 && tokens);
}

function momentLine({ at, kind, text, detail }) {
  const when = new Date(at * 1000);
  const time = set(el("time", clock(when)), { dateTime: when.toISOString() });
  const isAction = kind === "approved" || kind === "refused";
  const more = detail && el("small.text", isAction ? exactly(detail) : detail);
  return toned(el("li", el("span.text", text), time, more), kind);
}

function clock(when) {
  const isRecent = Date.now() - when < RECENT_MILLISECONDS;
  const style = isRecent ? { timeStyle: "medium" } : { dateStyle: "short", timeStyle: "short" };
  const { locale, timeZone } = host.context;
  try {
    return when.toLocaleString(locale, { ...style, timeZone, hourCycle: "h23" });
  } catch {
    return when.toLocaleString(undefined, style); // The host named a locale or zone unknown here.
  }
}
