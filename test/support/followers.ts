import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { ExtraNameServer } from '../../cli/server/extra-name-server.ts';
import { LocalClient } from '../../fleet/api/local-client.ts';
import { Client } from '../../lib/client/client.ts';
import { errorResponse } from '../../lib/model/error-wire.ts';
import { scratchDir } from './scratch.ts';
import { until } from './until.ts';

/** A fleet's API over HTTP, for a process with several fleets. Between `freeze` and `thaw` nothing passes either way. */
export async function serveApi(t, fleetNow) {
  let gate = Promise.withResolvers();
  gate.resolve();
  const server = createServer(async (request, response) => {
    const body = request.method === 'POST' ? await json(request).catch(() => undefined) : undefined;
    await gate.promise;
    const answer = await new LocalClient(fleetNow().modules)
      .send(request.method, new URL(request.url, 'http://127.0.0.1'), body)
      .then((body) => ({ status: 200, body }), errorResponse);
    await gate.promise;
    response.writeHead(answer.status).end(JSON.stringify(answer.body));
  }).listen(0, '127.0.0.1');
  t.after(() => server.close().closeAllConnections());
  await once(server, 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    freeze() {
      gate = Promise.withResolvers();
    },
    thaw: () => gate.resolve(),
  };
}

/** What `edgetide dns` runs, in this process. */
export async function startExtra(t, apis, changes = {}) {
  const log = [];
  const settings = { name: 'extra', dataDir: scratchDir(), address: '127.0.0.1', port: 0, ...changes };
  const server = new ExtraNameServer(settings, (entry) => log.push(entry));
  let closing: Promise<void> | undefined;
  const close = () => (closing ??= server.close());
  t.after(close);
  const { port } = await server.start(apis.map(({ url }) => new Client(url)));
  return { port, log, settings, close };
}

export function followedBy(fleet, name, state = 'live') {
  const matches = (follower) => follower.name === name && follower.state === state && follower.listeners.length > 0;
  return until(`${name} is ${state}`, () => fleet.followers.status().some(matches));
}
