// Books a flight with the official tasks client: book_as_task.mjs URL TOKEN TRIP
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createTaskSessionFromClient, resultFromTaskOutcome } from "@modelcontextprotocol/ext-tasks/client";

const [url, token, trip] = process.argv.slice(2);
const protocolVersion = "2026-07-28";
const clientInfo = { name: "booker", version: "1" };
const capabilities = { elicitation: { form: {} }, extensions: { "io.modelcontextprotocol/tasks": {} } };
const headers = { Authorization: `Bearer ${token}` };

const client = new Client(clientInfo, { capabilities, versionNegotiation: { mode: "auto" } });
await client.connect(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }));

// On this revision, the tasks client leaves sending to its host.
async function rawDispatch(request) {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      ...headers,
      "Content-Type": "application/json",
      Accept: "application/json, text/event-stream",
      "MCP-Protocol-Version": protocolVersion,
      "Mcp-Method": request.method,
      "Mcp-Name": request.params.name ?? request.params.taskId,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...request }),
  });
  const { result, error } = await response.json();
  return error ? { kind: "error", error } : { kind: "result", result };
}

const asked = [];
const session = createTaskSessionFromClient(client, {
  endpointId: url,
  rawDispatch,
  v2RequestFraming: { protocolVersion, clientInfo, clientCapabilities: capabilities },
  onInputRequest: async ({ params }, { delivery }) => {
    const [field] = params.requestedSchema.required;
    asked.push(`${field} by ${delivery}`);
    return { action: "accept", content: { [field]: field === "approved" || "XA101" } };
  },
});
const execution = await session.callTool("request_task_flight_booker", JSON.parse(trip));
const { outcome } = await execution.settle();
console.log(JSON.stringify({ asked, result: resultFromTaskOutcome(outcome).structuredContent }));
await session.close();
await client.close();
