// The AI SDK's own Chat, which useChat wraps, under a test's control. Each line of input is
// the body of an async function, and each line of output is its result.
import assert from 'node:assert/strict';
import { createInterface } from 'node:readline';
import { Chat } from '@ai-sdk/react';
import * as ai from 'ai';

let changed = () => {};

/** Opens a chat as a page does when it loads. */
async function open(api, token, id) {
  const headers = { authorization: `Bearer ${token}` };
  const load = async () => (await fetch(`${api}/${id}`, { headers })).json();
  const history = async () => (await load()).messages;
  const { messages, resume } = await load();
  const chat = new Chat({
    id,
    messages,
    transport: new ai.DefaultChatTransport({ api, headers }),
    sendAutomaticallyWhen: (state) => !chat.manual && (ai.lastAssistantMessageIsCompleteWithApprovalResponses(state) || ai.lastAssistantMessageIsCompleteWithToolCalls(state)),
    onToolCall: ({ toolCall }) => {
      chat.calls.push(toolCall.toolName);
      if (toolCall.toolName === 'locate') chat.addToolOutput({ toolCallId: toolCall.toolCallId, output: { city: 'Oslo' } });
    },
    onData: ({ type }) => chat.data.push(type),
    onFinish: ({ finishReason }) => (chat.ending = finishReason),
  });
  chat['~registerMessagesCallback'](() => changed());
  chat['~registerStatusCallback'](() => changed());
  const post = (path, body) => fetch(`${api}/${id}/${path}`, { method: 'POST', headers, body: JSON.stringify(body) });
  return Object.assign(chat, { history, resume, post, calls: [], data: [] });
}

function showPart(part) {
  if (part.type === 'step-start') return '|';
  if (part.type === 'file') return `[${part.filename}]`;
  if (part.type === 'steering-message') return `(${part.parts.map(showPart).join(' ')})`;
  if (!ai.isToolUIPart(part)) return (part.type === 'reasoning' ? '~' : '') + part.text + (part.state === 'streaming' ? '…' : '');
  const result = part.errorText ?? (part.output === undefined ? '' : JSON.stringify(part.output));
  return `<${ai.getToolName(part)} ${JSON.stringify(part.input)} ${part.state} ${result}`.trim() + '>';
}

const show = (message) => (message.role === 'user' ? '> ' : '') + message.parts.map(showPart).join(' ');

/** Waits until a chat has a status and ends with some messages, and otherwise says what it has. */
async function until(chat, status, last) {
  const state = () => [chat.status, ...chat.messages.slice(-last.length).map(show)];
  const late = AbortSignal.timeout(30_000);
  late.onabort = () => changed();
  while (JSON.stringify(state()) !== JSON.stringify([status, ...last]) && !late.aborted) await new Promise((wake) => (changed = wake));
  assert.deepEqual(state(), [status, ...last], chat.error && `${chat.error}: ${state()}`);
}

/** Requires that a reload would show the same, and that the SDK finds that well formed. */
async function matchesHistory(chat) {
  const messages = await ai.validateUIMessages({ messages: await chat.history() });
  const outline = (list) => list.map((message) => [message.id, show(message).replace(/ ?\|$/, ''), message.role === 'user' ? message.metadata : message.metadata?.reason]);
  assert.deepEqual(outline(chat.messages), outline(messages));
}

const scope = { open, until, matchesHistory, assert, tabs: {} };
for await (const line of createInterface({ input: process.stdin })) {
  try {
    const run = new (async () => {}).constructor(...Object.keys(scope), JSON.parse(line));
    console.log(JSON.stringify({ value: await run(...Object.values(scope)) }));
  } catch (error) {
    console.log(JSON.stringify({ error: String(error.stack) }));
  }
}
