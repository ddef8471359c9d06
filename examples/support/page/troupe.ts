// All that the page knows of Troupe: its token, and the Chat that talks to it.
import { Chat } from '@ai-sdk/react';
import { DefaultChatTransport, generateId, lastAssistantMessageIsCompleteWithApprovalResponses, type UIMessage } from 'ai';

export type Order = { id: number; item: string; price: string; status: string };
type Tools = {
  shop__orders: { input: object; output: Order[] };
  shop__refund: { input: { order: number }; output: Order };
};
export type Message = UIMessage<{ sessionId: string; reason?: string }, { next: object }, Tools>;

/** Repeats a request until its server is back. A message that arrives twice is taken once. */
async function patiently(request: () => Promise<Response>, signal?: AbortSignal | null): Promise<Response> {
  for (let pause = 250; ; pause = Math.min(2 * pause, 4000)) {
    const response = await request().catch(() => signal?.throwIfAborted());
    if (response && response.status !== 503) return response;
    await new Promise((wake) => setTimeout(wake, pause));
  }
}

const newGrant = async (): Promise<{ token: string; expiresAt: string; troupe: string }> => (await patiently(() => fetch('/token', { method: 'POST' }))).json();
let grant = await newGrant();

/** Is fetch for a path of Troupe's, with a token that is renewed in time. */
export const troupeFetch: typeof fetch = (path, init) =>
  patiently(async () => {
    if (Date.parse(grant.expiresAt) < Date.now() + 60_000) grant = await newGrant();
    return fetch(grant.troupe + path, { ...init, headers: { ...init?.headers, authorization: `Bearer ${grant.token}` } });
  }, init?.signal);

// The chat's id is in the address, so a reload comes back to it.
if (!location.hash) history.replaceState(null, '', `#${generateId()}`);
const id = location.hash.slice(1);
const api = '/v1/agents/support/chat';

async function call(path: string, init?: RequestInit) {
  const response = await troupeFetch(`${api}/${encodeURIComponent(id)}${path}`, init);
  const answer = response.status === 204 ? {} : await response.json();
  if (!response.ok) throw new Error(answer.detail);
  return answer;
}

/** Takes up a reply that this page did not ask for. */
export async function catchUp() {
  const { messages, resume } = await call('');
  chat.messages = messages;
  chat.clearError();
  if (resume) await chat.resumeStream();
}

export const loaded: { messages: Message[]; resume: boolean } = await call('');
let another = false;
export const chat: Chat<Message> = new Chat<Message>({
  id,
  messages: loaded.messages,
  transport: new DefaultChatTransport({
    api,
    fetch: troupeFetch,
    // Troupe has the history, so this only saves sending it. What is left may hold the user's answers.
    prepareSendMessagesRequest: ({ messages, trigger, messageId }) => ({
      body: { id, trigger, messageId, messages: messages.filter((message, i) => i >= messages.length - 2 || message.id === messageId) },
    }),
  }),
  sendAutomaticallyWhen: lastAssistantMessageIsCompleteWithApprovalResponses,
  onData: ({ type }) => (another = type === 'data-next'),
  onFinish: ({ isDisconnect }) => {
    if (isDisconnect || another) void catchUp();
    another = false;
  },
});

/** Ends the reply at the host. Chat's own stop only stops listening. */
export const stop = () => call('/stop', { method: 'POST' });

/** Adds a message to the reply that is being written. If that has just ended, it starts the next. */
export async function steer(parts: Message['parts']) {
  const { placement } = await call('/steer', { method: 'POST', body: JSON.stringify({ id: generateId(), parts }) });
  if (placement === 'transcript') void catchUp();
}
