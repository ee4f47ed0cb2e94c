import type { Start } from '../client/first-answer.ts';
import { alternate } from '../support/alternate.ts';
import { settle } from '../support/waiting.ts';
import type { Arena } from './arena.ts';

/** Something that can start more instances: by default, one more nginx container. */
export interface Contender<Job = Start> {
  /** Does whatever can be done before the clock starts. */
  prepare(): Promise<Job>;
  /** Resolves once the work that follows a start is over, such as refilling a pool. */
  finish?(): Promise<void>;
  /** Resolves once all is as it was before the start. */
  undo(): Promise<void>;
}

/** A contender with its way of being measured. */
export interface Entrant<Sample = number> {
  /** Leaves what it started running. */
  sample(): Promise<Sample>;
  undo(): Promise<void>;
}

export function entrant<Job, Sample>(
  measure: (job: Job) => Promise<Sample>,
  contender: Contender<Job>,
): Entrant<Sample> {
  return {
    undo: contender.undo,
    async sample() {
      const job = await contender.prepare();
      await settle();
      const sample = await measure(job);
      await contender.finish?.();
      return sample;
    },
  };
}

/**
 * Samples the entrants in alternation. All are undone together at the end of a round, since that is mostly waiting. The
 * first `warmUps` rounds are thrown away, since they load code and fill caches.
 */
export async function race<Samples extends object>(
  entrants: { [Name in keyof Samples]: Entrant<Samples[Name]> },
  rounds: number,
  warmUps = 1,
): Promise<{ [Name in keyof Samples]: Samples[Name][] }> {
  const all: [string, Entrant<unknown>][] = Object.entries(entrants);
  const samplers = Object.fromEntries(all.map(([name, { sample }]) => [name, sample])) as {
    [Name in keyof Samples]: () => Promise<Samples[Name]>;
  };
  const undoAll = (): Promise<unknown> => Promise.all(all.map(([, { undo }]) => undo()));
  await alternate(samplers, warmUps, undoAll);
  return alternate(samplers, rounds, undoAll);
}

/** The function that takes one sample and undoes it. One start is thrown away first. */
export async function samplerWith<Job>(
  time: (start: Job) => Promise<number>,
  contender: Contender<Job>,
): Promise<() => Promise<number>> {
  const { sample, undo } = entrant(time, contender);
  const sampleAndUndo = async (): Promise<number> => {
    const milliseconds = await sample();
    await undo();
    return milliseconds;
  };
  await sampleAndUndo();
  return sampleAndUndo;
}

/** Times a start to its first 200. */
export function samplerOf({ client }: Arena, contender: Contender): Promise<() => Promise<number>> {
  return samplerWith(client.firstAnswer, contender);
}
