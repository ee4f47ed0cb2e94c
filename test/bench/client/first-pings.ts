import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface, type Interface } from 'node:readline';
import type { Status } from '../../../lib/model/api-wire.ts';
import { type Call, call } from './call.ts';
import { finderOf, POLL_EVERY_MS, type Start } from './first-answer.ts';

const STATUS_EVERY_MS = 25;
const LIMIT_MS = 30_000;

export interface PingedStart {
  /** A program is killed once it has answered. */
  command: Call | { program: string; args: string[] };
  /** With `status`, the clock stops when `count` instances that it calls ready have answered. */
  place: Start['place'] | { status: Call; service: string; count: number; except: string[] };
}

let pinger: { child: ChildProcess; replies: Interface } | undefined;

function startPinger(): NonNullable<typeof pinger> {
  const child = spawn('python3', [join(import.meta.dirname, 'pinger.py')], { stdio: ['pipe', 'pipe', 'inherit'] });
  return { child, replies: createInterface({ input: child.stdout }) };
}

function addressesAt(place: PingedStart['place']): () => Promise<string[]> {
  if (!('status' in place)) return finderOf(place);
  return async () => {
    const { services } = (await call(place.status)) as Status;
    const { instances = [] } = services.find(({ name }) => name === place.service) ?? {};
    return instances.flatMap(({ state, address }) =>
      state === 'ready' && address && !place.except.includes(address) ? address : [],
    );
  };
}

/** Milliseconds from the command until each new instance has answered a ping. */
export async function firstPings({ command, place }: PingedStart): Promise<number> {
  pinger ??= startPinger();
  const { child, replies } = pinger;
  const find = addressesAt(place);
  const [asked, answered] = [new Set<string>(), new Set<string>()];
  const done = Promise.withResolvers<number>();
  const onReply = (address: string): void => {
    if (asked.has(address)) answered.add(address);
    if (answered.size >= ('count' in place ? place.count : 1)) done.resolve(performance.now());
  };
  const attempt = async (): Promise<void> => {
    for (const address of await find()) {
      asked.add(address);
      if (!answered.has(address)) child.stdin?.write(`${address}\n`);
    }
  };

  replies.on('line', onReply);
  const limit = setTimeout(done.reject, LIMIT_MS, new Error(`Too few pings came from ${JSON.stringify(place)}.`));
  const polling = setInterval(() => attempt().catch(done.reject), 'status' in place ? STATUS_EVERY_MS : POLL_EVERY_MS);
  const began = performance.now();
  const program = 'program' in command ? spawn(command.program, command.args, { stdio: 'ignore' }) : undefined;
  const sent = program ? once(program, 'exit') : call(command as Call);
  sent.catch(done.reject);
  const ended = await done.promise.finally(() => {
    clearTimeout(limit);
    clearInterval(polling);
    replies.off('line', onReply);
    program?.kill();
  });
  await sent;
  return ended - began;
}
