import { setMaxListeners } from 'node:events';
import Docker from 'dockerode';
import { type Call, call } from './call.ts';
import { answers200, type Name, resolverFor } from './web.ts';

export const POLL_EVERY_MS = 2;
const LIMIT_MS = 30_000;

export interface Start {
  /** What sets it off. With none, the first lookup does. */
  command?: Call | { dockerSocket: string; container: Docker.ContainerCreateOptions };
  /** Where the new instance will be, or how to find that out. */
  place: { address: string } | (Name & { except: string[] });
}

async function send(command: Start['command']): Promise<void> {
  if (!command) return;
  if ('url' in command) return void (await call(command));
  const docker = new Docker({ socketPath: command.dockerSocket, host: '', protocol: 'http' });
  await (await docker.createContainer(command.container)).start();
}

export function finderOf(place: Start['place']): () => Promise<string | undefined> {
  if ('address' in place) return async () => place.address;
  const resolver = resolverFor(place);
  return async () =>
    (await resolver.resolve4(place.name).catch(() => [])).find((found) => !place.except.includes(found));
}

/** Milliseconds from the command to the new instance's first 200. Tries overlap, so a lost packet holds up nothing. */
export async function firstAnswer({ command, place }: Start): Promise<number> {
  const find = finderOf(place);
  const over = new AbortController();
  setMaxListeners(0, over.signal);
  const answered = Promise.withResolvers<number>();
  const attempt = async (): Promise<void> => {
    const address = await find();
    if (address && (await answers200(address, over.signal))) answered.resolve(performance.now());
  };

  const limit = setTimeout(answered.reject, LIMIT_MS, new Error(`No 200 came from ${JSON.stringify(place)}.`));
  const polling = setInterval(attempt, POLL_EVERY_MS);
  const began = performance.now();
  const sent = send(command);
  sent.catch(answered.reject);
  void attempt();
  const ended = await answered.promise.finally(() => {
    clearTimeout(limit);
    clearInterval(polling);
    over.abort();
  });
  await sent;
  return ended - began;
}
