// A stand-in for a model, so that the example runs with no API key. It follows a few fixed
// rules and understands nothing. It speaks as much of OpenAI's Chat Completions as Troupe needs.
import { setTimeout } from 'node:timers/promises';
import { serve } from '@hono/node-server';
import { Hono } from 'hono';
import { streamSSE } from 'hono/streaming';

type Message = { role: string; content: string | { text?: string }[] };
type Reply = { text: string; tool?: string; input?: object };

function replyTo({ role, content }: Message): Reply {
  const text = typeof content === 'string' ? content : content.map((part) => part.text ?? '').join(' ');
  const order = /\d{4}/.exec(text)?.[0];
  if (role === 'tool' && text.startsWith('[')) return { text: 'Those are your orders. To get your money back for one, write "refund" and its number.' };
  if (role === 'tool' && text.startsWith('{')) return { text: `Order ${order} has been refunded.` };
  if (role === 'tool') return { text: 'Nothing has been refunded.' };
  if (/refund/i.test(text) && order) return { text: 'I can do that once you confirm.', tool: 'shop__refund', input: { order: Number(order) } };
  if (/order|refund/i.test(text)) return { text: 'Let me look.', tool: 'shop__orders', input: {} };
  return { text: 'I am a script that stands in for a model, and I know only two things. Ask me for your orders, or write "refund 1041". You can also reload this page while I write, or stop Troupe and start it again.' };
}

const app = new Hono().post('/chat/completions', async (c) => {
  const { messages } = await c.req.json<{ messages: Message[] }>();
  const { text, tool, input } = replyTo(messages[messages.length - 1]);
  return streamSSE(c, async (stream) => {
    const send = (delta: object, finish_reason?: string) => stream.writeSSE({ data: JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] }) });
    for (const word of text.split(/(?= )/)) {
      await send({ content: word });
      await setTimeout(Number(process.env.STANDIN_PAUSE_MS ?? 120));
    }
    if (tool) await send({ tool_calls: [{ index: 0, type: 'function', function: { name: tool, arguments: JSON.stringify(input) } }] });
    await send({}, tool ? 'tool_calls' : 'stop');
    await stream.writeSSE({ data: '[DONE]' });
  });
});

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: Number(process.env.STANDIN_PORT ?? 7413) });
