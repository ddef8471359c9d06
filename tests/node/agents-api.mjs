// Uses a host through OpenAI's TypeScript SDK. TestOpenAITypeScriptSDK runs it, and has the model that it talks to.
import assert from "node:assert/strict";
import OpenAI from "openai";
import { zodAgentTextFormat } from "openai/helpers/beta/agents/zod";
import { z } from "zod";

const [baseURL, apiKey, killHeader] = process.argv.slice(2);
const { agents } = new OpenAI({ baseURL, apiKey }).beta;
const { sessions } = agents;
const environment = { type: "none" };
const toolHandlers = { get_weather: ({ city }) => `sunny in ${city}` };
const message = (text) => ({
  type: "agent.session.input.message",
  input: [{ role: "user", content: [{ type: "input_text", text }] }],
});

const agent = await agents.create({
  model: "main",
  multi_agent: { enabled: true },
  tools: [
    {
      type: "function",
      name: "get_weather",
      description: "Today's weather",
      parameters: { type: "object", properties: { city: { type: "string" } }, required: ["city"] },
    },
  ],
});

// The helpers, with a local tool that the agent calls, and then its subagent.
const created = await sessions.create({ agent_id: agent.id, environment, input: "weather", stream: true, toolHandlers });
const first = await created.finalResult();
assert.equal(first.output_text, "re: sunny in Oslo");
const id = first.turn.session_id;
const delegated = await sessions.stream(id, { input: "delegate", toolHandlers }).finalResult();
assert.equal(delegated.output_text, "My helper says that it is sunny.");
const [subagent] = await Array.fromAsync(sessions.subagents.list(id));
const itsItems = await Array.fromAsync(sessions.subagents.items.list(subagent.id, { session_id: id, limit: 2 }));
assert.equal(itsItems[0].content[0].text, "re: sunny in Oslo");

// A steer joins the turn that waits for a tool.
const steering = {
  async get_weather() {
    await sessions.events.create(id, { events: [message("and tomorrow?")] });
    return "sunny";
  },
};
const steered = await sessions.stream(id, { input: "weather", toolHandlers: steering }).finalResult();
assert.equal(steered.output_text, "re: and tomorrow?");

// A cancel, in the middle of a reply.
const seen = [];
for await (const event of sessions.stream(id, { input: "forever" })) {
  seen.push(event.type);
  if (event.type === "agent.session.turn.output_text.delta") {
    await sessions.events.create(id, { events: [{ type: "agent.session.input.cancel" }] });
  }
}
assert.deepEqual(seen.slice(-2), ["agent.session.turn.cancelled", "agent.session.idle"]);
await assert.rejects(sessions.stream(id, { input: "too long" }).finalResult(), { reason: "failed" });

// Typed output.
const format = zodAgentTextFormat(z.object({ city: z.string(), degrees: z.number() }));
const typed = await sessions.create({ agent: { model: "main", text: { format } }, environment, input: "typed", stream: true, metadata: { kind: "typed" } });
assert.deepEqual((await typed.finalResult()).output_parsed, { city: "Oslo", degrees: 3 });

// Auto-paging.
const turns = await Array.fromAsync(sessions.turns.list(id, { limit: 2, order: "asc" }));
assert.deepEqual(turns.map((turn) => turn.status), ["completed", "completed", "completed", "cancelled", "failed"]);
const items = await Array.fromAsync(sessions.items.list(id, { limit: 3 }));
assert.deepEqual(items, (await sessions.items.list(id, { limit: 100, order: "asc" })).data.toReversed());
assert.equal((await Array.fromAsync(sessions.list({ metadata: { kind: "typed" } }))).length, 1);

// A refusal is one of the SDK's own errors.
await assert.rejects(agents.create({ model: "main", tools: [{ type: "web_search" }] }), (error) => {
  assert.ok(error instanceof OpenAI.BadRequestError);
  assert.match(error.message, /web_search/);
  return error.code === "unsupported_parameter";
});

// The host is killed before it answers, and the SDK's retry adds no second message.
await sessions.events.create(id, { events: [message("once")], "Idempotency-Key": "once" }, { headers: { [killHeader]: "1" } });
const afterwards = await Array.fromAsync(sessions.items.list(id, { limit: 100 }));
assert.equal(afterwards.filter((item) => item.role === "user" && item.content[0].text === "once").length, 1);
