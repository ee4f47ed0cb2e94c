import type { Start } from '../client/first-answer.ts';
import { settle } from '../support/waiting.ts';
import type { Arena } from './arena.ts';

/** Something that can start one more nginx container. */
export interface Contender {
  /** Does whatever can be done before the clock starts. */
  prepare(): Promise<Start>;
  /** Resolves once all is as it was before the start. */
  undo(): Promise<void>;
}

/** The function that takes one sample. One start is thrown away first, since it loads code and fills caches. */
export async function samplerOf({ client }: Arena, contender: Contender): Promise<() => Promise<number>> {
  const sample = async (): Promise<number> => {
    const start = await contender.prepare();
    await settle();
    const milliseconds = await client.firstAnswer(start);
    await contender.undo();
    return milliseconds;
  };
  await sample();
  return sample;
}
