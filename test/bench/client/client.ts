import { join } from 'node:path';
import type { Machine } from '../../lab/harness/lab.ts';
import type { BenchClient, Reply } from './main.ts';

export type { BenchClient };

/** One long-lived process on `machine`, which commands and times every contender alike. It ends with the lab. */
export function startClient(machine: Machine): BenchClient {
  const main = join(import.meta.dirname, 'main.ts');
  const child = machine.spawn(process.execPath, [main], { stdio: ['ignore', 'ignore', 'inherit', 'ipc'] });
  const waiting = new Map<number, (reply: Reply) => void>();
  let lastId = 0;
  child.on('message', (reply: Reply) => waiting.get(reply.id)?.(reply));
  child.on('exit', () => {
    for (const [id, hand] of waiting) hand({ id, failure: 'The benchmark’s client has ended.' });
  });

  async function ask<Result>(job: keyof BenchClient, input: unknown): Promise<Result> {
    const id = ++lastId;
    const { result, failure } = await new Promise<Reply>((hand) => {
      waiting.set(id, hand);
      child.send({ id, job, input }, (error) => error && hand({ id, failure: error.message }));
    });
    waiting.delete(id);
    if (failure !== undefined) throw new Error(failure);
    return result as Result;
  }
  return {
    call: (input) => ask('call', input),
    crowd: (input) => ask('crowd', input),
    firstAnswer: (input) => ask('firstAnswer', input),
    firstPings: (input) => ask('firstPings', input),
    loadStep: (input) => ask('loadStep', input),
    play: (input) => ask('play', input),
  };
}
