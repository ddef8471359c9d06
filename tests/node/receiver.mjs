// A webhook receiver that verifies each request, and fails half of them at random.
// It prints its URL, and then a line of JSON for each request.
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';

const verifier = new Webhook(process.env.HOOK_SECRET);

const server = createServer(async (request, response) => {
  const body = await text(request).catch(() => null);
  if (body === null) return; // The host was killed in mid-request.
  const line = { id: request.headers['webhook-id'], taken: Math.random() < 0.5 };
  try {
    line.body = verifier.verify(body, request.headers);
  } catch (error) {
    line.error = String(error);
  }
  console.log(JSON.stringify(line));
  response.writeHead(line.taken ? 204 : 500).end();
});
server.listen(0, '127.0.0.1', () => console.log(`http://127.0.0.1:${server.address().port}`));
