import { setMaxListeners } from 'node:events';
import Docker from 'dockerode';
import { type Call, call } from './call.ts';
import { answers200, type Name, resolverFor } from './web.ts';

export const POLL_EVERY_MS = 2;
// Many starts take seconds, and need the processor that quicker polling would take.
const POLL_MANY_EVERY_MS = 10;
const LIMIT_MS = 60_000;

export interface Start {
  /** What sets it off. With none, the first lookup does. */
  command?: Call | { dockerSocket: string; container: Docker.ContainerCreateOptions };
  /** Where the new instances will be, or how to find that out. */
  place: { addresses: string[] } | (Name & { except: string[] });
  /** How many there will be. The default is one. */
  count?: number;
}

async function send(command: Start['command']): Promise<void> {
  if (!command) return;
  if ('url' in command) return void (await call(command));
  const docker = new Docker({ socketPath: command.dockerSocket, host: '', protocol: 'http' });
  await (await docker.createContainer(command.container)).start();
}

export function finderOf(place: Start['place']): () => Promise<string[]> {
  if ('addresses' in place) return async () => place.addresses;
  const resolver = resolverFor(place);
  return async () =>
    (await resolver.resolve4(place.name).catch(() => [])).filter((found) => !place.except.includes(found));
}

function newTries(): AbortController {
  const tries = new AbortController();
  setMaxListeners(0, tries.signal);
  return tries;
}

/**
 * Milliseconds from the command until each new instance has given its first 200. Tries overlap, so a lost packet holds
 * up nothing. Only one instance is tried at a time, so knowing many addresses early puts no load on a contender.
 */
export async function firstAnswer({ command, place, count = 1 }: Start): Promise<number> {
  const find = finderOf(place);
  const [found, answered] = [new Set<string>(), new Set<string>()];
  const done = Promise.withResolvers<number>();
  let tries = newTries();
  const attempt = async (): Promise<void> => {
    for (const address of await find()) found.add(address);
    const next = [...found].find((address) => !answered.has(address));
    if (!next || !(await answers200(next, tries.signal)) || answered.has(next)) return;
    if (answered.add(next).size >= count) return done.resolve(performance.now());
    tries.abort();
    tries = newTries();
    return attempt();
  };

  const limit = setTimeout(() => {
    done.reject(new Error(`${answered.size} of ${count} answered 200 at ${JSON.stringify(place)}.`));
  }, LIMIT_MS);
  const polling = setInterval(attempt, count === 1 ? POLL_EVERY_MS : POLL_MANY_EVERY_MS);
  const began = performance.now();
  const sent = send(command);
  sent.catch(done.reject);
  void attempt();
  const ended = await done.promise.finally(() => {
    clearTimeout(limit);
    clearInterval(polling);
    tries.abort();
  });
  await sent;
  return ended - began;
}
