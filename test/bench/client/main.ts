// The process behind `startClient`.
import { messageOf } from '../../../lib/model/errors.ts';
import { call } from './call.ts';
import { crowd } from './crowd.ts';
import { firstAnswer } from './first-answer.ts';
import { firstPings } from './first-pings.ts';
import { loadStep } from './load-step.ts';
import { play } from './play.ts';

const JOBS = { call, crowd, firstAnswer, firstPings, loadStep, play };

export type BenchClient = typeof JOBS;
export type Reply = { id: number; result?: unknown; failure?: string };

process.on('message', ({ id, job, input }: { id: number; job: keyof BenchClient; input: never }) => {
  JOBS[job](input).then(
    (result) => process.send?.({ id, result } satisfies Reply),
    (error: unknown) => process.send?.({ id, failure: messageOf(error) } satisfies Reply),
  );
});
