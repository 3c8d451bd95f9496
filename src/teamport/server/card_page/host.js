// The host: JSON-RPC over postMessage, as the MCP Apps specification of 2026-01-26 has it.

export const host = { capabilities: {}, context: {} };

/** The server got the call, and said no. Any other error may pass. */
export class Refusal extends Error {}

const awaited = new Map();
let lastId = 0;

const send = (message) => parent.postMessage({ jsonrpc: "2.0", ...message }, "*");

export function request(method, params) {
  send({ id: ++lastId, method, params });
  return new Promise((resolve, reject) => awaited.set(lastId, { resolve, reject }));
}

export const textOf = ({ content }) => content?.find(({ type }) => type === "text")?.text ?? "";

export async function callTool(name, args) {
  const result = await request("tools/call", { name, arguments: args });
  if (result.isError && !result.structuredContent) throw new Refusal(textOf(result));
  return result;
}

/** Shakes hands, and from then on gives each of the host's messages to its method's handler. */
export async function connect(handlers) {
  const all = { ping() {}, "ui/notifications/host-context-changed": adoptContext, ...handlers };
  addEventListener("message", ({ source, data }) => {
    if (source !== parent || data?.jsonrpc !== "2.0") return;
    if (data.method) dispatch(all, data);
    else settle(data);
  });

  const { hostCapabilities, hostContext } = await request("ui/initialize", {
    appInfo: { name: "teamport task card", version: "1" },
    appCapabilities: {},
    protocolVersion: "2026-01-26",
  });
  host.capabilities = hostCapabilities ?? {};
  adoptContext(hostContext);
  send({ method: "ui/notifications/initialized", params: {} });
  new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    send({ method: "ui/notifications/size-changed", params: { height } });
  }).observe(document.body);
}

function dispatch(handlers, { id, method, params }) {
  const isKnown = Object.hasOwn(handlers, method);
  if (isKnown) handlers[method](params ?? {});
  if (id === undefined) return;
  send(isKnown ? { id, result: {} } : { id, error: { code: -32601, message: "Method not found" } });
}

function settle({ id, result, error }) {
  if (error) awaited.get(id)?.reject(new Error(error.message));
  else awaited.get(id)?.resolve(result);
  awaited.delete(id);
}

function adoptContext(changes) {
  const { theme, styles } = Object.assign(host.context, changes);
  const { style } = document.documentElement;
  if (theme) style.colorScheme = theme;
  for (const [name, value] of Object.entries(styles?.variables ?? {})) {
    style.setProperty(name, value ?? "");
  }
}
