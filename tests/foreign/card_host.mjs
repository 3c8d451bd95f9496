// A host page for the task card, on the official AppBridge. `window.mcp` reaches the real server.
import {
  AppBridge,
  PostMessageTransport,
  isToolVisibilityAppOnly,
} from "@modelcontextprotocol/ext-apps/app-bridge";

window.isAppOnly = isToolVisibilityAppOnly;
window.heard = { contexts: [], messages: [], downloads: [] };

const keep = (list) => async (params) => (list.push(params), {});

window.openCard = async (html, capabilities, hostContext) => {
  await window.bridge?.teardownResource({});
  await window.bridge?.close();
  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = "display: block; width: 100%; border: 0";
  document.body.style.margin = 0;
  document.body.replaceChildren(frame);

  const bridge = new AppBridge(null, { name: "test host", version: "1" }, capabilities, {
    hostContext,
  });
  bridge.oncalltool = (params) => window.mcp("tools/call", params);
  bridge.onreadresource = (params) => window.mcp("resources/read", params);
  bridge.onupdatemodelcontext = keep(heard.contexts);
  bridge.onmessage = keep(heard.messages);
  bridge.ondownloadfile = keep(heard.downloads);
  bridge.onsizechange = ({ height }) => (frame.style.height = `${height}px`);
  const initialized = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = html;
  await initialized;
  window.bridge = bridge;
};
