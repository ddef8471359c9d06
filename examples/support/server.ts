// The shop's backend. It gives browsers their tokens, serves the agent's tools, and hears when a chat is over.
import { createHash, randomUUID } from 'node:crypto';
import { serve } from '@hono/node-server';
import { serveStatic } from '@hono/node-server/serve-static';
import { createMcpHandler, McpServer, type ServerContext } from '@modelcontextprotocol/server';
import { Hono } from 'hono';
import { bearerAuth } from 'hono/bearer-auth';
import { getCookie, setCookie } from 'hono/cookie';
import { Webhook } from 'standardwebhooks';
import { z } from 'zod';

const secrets = { TENANT_TOKEN: z.string(), MCP_TOKEN: z.string(), HOOK_SECRET: z.string() };
const env = z.object({ ...secrets, TROUPE_URL: z.url().default('http://127.0.0.1:7411'), PORT: z.coerce.number().default(7412) }).parse(process.env);

// This stands for the shop's own database. Every customer starts with the same two orders.
const customers = new Map<string, { id: number; item: string; price: string; status: string }[]>();
const samples = [{ id: 1041, item: 'Rain jacket', price: '$120', status: 'delivered' }, { id: 1057, item: 'Wool socks', price: '$18', status: 'shipped' }];

/** Troupe says who is calling, and the model can't. */
function ordersOfCaller(context: ServerContext) {
  const { user } = z.object({ user: z.string() }).parse(context.mcpReq._meta?.['troupe/caller']);
  return customers.get(user) ?? customers.set(user, structuredClone(samples)).get(user)!;
}

const result = (value: unknown) => ({ content: [{ type: 'text' as const, text: JSON.stringify(value) }] });
const tools = createMcpHandler(() => {
  const mcp = new McpServer({ name: 'shop', version: '1' });
  mcp.registerTool('orders', { description: "Lists the customer's orders.", annotations: { readOnlyHint: true } }, (context) => result(ordersOfCaller(context)));
  mcp.registerTool('refund', { description: 'Refunds one order in full.', inputSchema: z.object({ order: z.int() }) }, ({ order }, context) => {
    const found = ordersOfCaller(context).find(({ id, status }) => id === order && status !== 'refunded');
    if (!found) throw new Error(`The customer has no order ${order} left to refund.`);
    return result(Object.assign(found, { status: 'refunded' }));
  });
  return mcp;
});

const app = new Hono()
  .all('/mcp', bearerAuth({ token: env.MCP_TOKEN }), (c) => tools.fetch(c.req.raw))
  .post('/token', async (c) => {
    // Each browser is one customer. A real shop takes the user from its own sign-in.
    const visitor = getCookie(c, 'visitor') ?? randomUUID();
    setCookie(c, 'visitor', visitor, { httpOnly: true, sameSite: 'Strict', maxAge: 365 * 86400 });
    const body = JSON.stringify({ user: createHash('sha256').update(visitor).digest('hex').slice(0, 20), agents: ['support'] });
    const answer = await fetch(`${env.TROUPE_URL}/v1/tokens`, { method: 'POST', headers: { authorization: `Bearer ${env.TENANT_TOKEN}` }, body }).catch(() => null);
    return answer?.ok ? c.json({ ...((await answer.json()) as object), troupe: env.TROUPE_URL }) : c.text('Troupe gave no token.', 503);
  })
  .post('/hooks', async (c) => {
    const verified = c.req.text().then((body) => new Webhook(env.HOOK_SECRET).verify(body, c.req.header()) as { data: Record<string, string> });
    const { data } = await verified.catch(() => ({ data: null }));
    if (!data) return c.text('The signature is wrong.', 401);
    console.log(`webhook: the run of ${data.sessionId} for ${data.user} ended as ${data.reason}`);
    return c.body(null, 204);
  })
  .use(serveStatic({ root: './dist' }));

serve({ fetch: app.fetch, hostname: '127.0.0.1', port: env.PORT }, ({ port }) => console.log(`The shop is at http://127.0.0.1:${port}`));
