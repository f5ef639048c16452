// Drives a job with OpenCode's own SDK, and prints what it saw. Takes: the SDK's folder, the server, its password.
const [sdk, baseUrl, password] = process.argv.slice(2);
const { createOpencodeClient } = await import(`${sdk}/dist/v2/client.js`);
const headers = { authorization: `Basic ${btoa(`opencode:${password}`)}` };
const client = createOpencodeClient({ baseUrl, headers, directory: process.cwd(), throwOnError: true });

const { data: session } = await client.session.create({ title: "From the SDK" });
const { stream } = await client.event.subscribe();
await stream.next();
const answer = client.session.prompt({ sessionID: session.id, parts: [{ type: "text", text: "go" }] });
const types = new Set();
let asked;
for await (const { type, properties } of stream) {
  types.add(type);
  if (type === "permission.asked") await client.permission.reply({ requestID: (asked = properties).id, reply: "once" });
  if (type === "session.idle" && properties.sessionID === session.id) break;
}
const { data: children } = await client.session.children({ sessionID: session.id });
console.log(JSON.stringify({ answer: (await answer).data, asked, children, types: [...types] }));
process.exit(0);
