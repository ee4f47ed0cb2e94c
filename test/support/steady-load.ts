import { Resolver } from 'node:dns/promises';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { sendRequest } from '../../lib/support/http-request.ts';

/** One client: a lookup, and a request to the first address. */
export async function visit({ nameServer, name = 'web.edge.test', port = 80, limitMs = 30_000, tries = 1 }) {
  try {
    const resolver = new Resolver({ timeout: 5000, tries });
    resolver.setServers([`${nameServer.address}:${nameServer.port}`]);
    const [address] = await resolver.resolve4(name);
    const response = await sendRequest(new URL(`http://${address}:${port}/`), { signal: AbortSignal.timeout(limitMs) });
    const body = (await text(response)).slice(0, 200);
    const failure = response.statusCode === 200 ? undefined : `status ${response.statusCode}`;
    return { address, body, build: response.headers['x-build'], failure };
  } catch (error) {
    return { failure: error.code ?? error.message };
  }
}

/** Sends clients at a steady rate, for ten minutes at most. Returns the function that stops, and tells how each fared. */
export function steadyLoad({ perSecond, ...destination }) {
  const visits = [];
  let isOver = false;
  const sending = (async () => {
    while (!isOver && visits.length < perSecond * 600) {
      visits.push(visit(destination));
      await sleep(1000 / perSecond);
    }
  })();
  return async () => {
    isOver = true;
    await sending;
    return Promise.all(visits);
  };
}

export const failuresAmong = (visits) => visits.flatMap(({ failure }) => failure ?? []);
