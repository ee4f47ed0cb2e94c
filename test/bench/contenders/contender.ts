import type { Start } from '../client/first-answer.ts';
import { settle } from '../support/waiting.ts';
import type { Arena } from './arena.ts';

/** Something that can start more instances: by default, one more nginx container. */
export interface Contender<Job = Start> {
  /** Does whatever can be done before the clock starts. */
  prepare(): Promise<Job>;
  /** Resolves once all is as it was before the start. */
  undo(): Promise<void>;
}

/** The function that takes one sample. One start is thrown away first, since it loads code and fills caches. */
export async function samplerWith<Job>(
  time: (start: Job) => Promise<number>,
  contender: Contender<Job>,
): Promise<() => Promise<number>> {
  const sample = async (): Promise<number> => {
    const start = await contender.prepare();
    await settle();
    const milliseconds = await time(start);
    await contender.undo();
    return milliseconds;
  };
  await sample();
  return sample;
}

/** Times a start to its first 200. */
export function samplerOf({ client }: Arena, contender: Contender): Promise<() => Promise<number>> {
  return samplerWith(client.firstAnswer, contender);
}
