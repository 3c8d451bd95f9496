// Books a flight with the TypeScript SDK: book.mjs GENERATION TRIP COMMAND...
const [generation, trip, command, ...args] = process.argv.slice(2);
const old = generation === "1";
const { Client } = await import(old ? "@modelcontextprotocol/sdk/client/index.js" : "@modelcontextprotocol/client");
const { StdioClientTransport } = await import(
  old ? "@modelcontextprotocol/sdk/client/stdio.js" : "@modelcontextprotocol/client/stdio"
);
const forms = old ? (await import("@modelcontextprotocol/sdk/types.js")).ElicitRequestSchema : "elicitation/create";

const client = new Client(
  { name: "booker", version: "1" },
  { capabilities: { elicitation: { form: {} } }, versionNegotiation: { mode: "auto" } },
);
const asked = [];
client.setRequestHandler(forms, ({ params }) => {
  const [field] = params.requestedSchema.required;
  asked.push(field);
  return { action: "accept", content: { [field]: field === "approved" || "XA101" } };
});
await client.connect(new StdioClientTransport({ command, args, env: process.env }));
await client.listTools(); // From here on, the client checks results against their schemas.
const result = await client.callTool({ name: "request_task_flight_booker", arguments: JSON.parse(trip) });
const protocol = client.getNegotiatedProtocolVersion?.();
console.log(JSON.stringify({ asked, protocol, result: result.structuredContent }));
await client.close();
