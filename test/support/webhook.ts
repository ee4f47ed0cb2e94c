import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

export const WEBHOOK_SECRET = 'T0-kept-out-of-logs';

/** A webhook on loopback. It gives the statuses in `refusals` first, and `posts` has what it then accepted. */
export async function startWebhook(t) {
  const hook = { posts: [], refusals: [], url: '' };
  const server = createServer(async (request, response) => {
    const post = { path: request.url, headers: request.headers, body: await text(request), at: performance.now() };
    const status = hook.refusals.shift();
    if (!status) hook.posts.push(post);
    response.writeHead(status ?? 200).end(`No such hook: ${request.url}`);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return Object.assign(hook, { url: `http://127.0.0.1:${server.address().port}/${WEBHOOK_SECRET}` });
}
