import { isDeepStrictEqual } from 'node:util';
import type { RegistryAccess } from '../../lib/model/image.ts';
import { type ImageList, type ImageReport, imageKey } from '../../lib/model/pull-ahead.ts';
import { backOffMs } from '../../lib/support/back-off.ts';

/** One image on the list. Times are monotonic milliseconds. */
export interface Entry extends ImageReport {
  access?: RegistryAccess;
  /** Failures in a row. */
  failures: number;
  dueAt: number;
}

const FIRST_WAIT_MS = 1000;
const LONGEST_WAIT_MS = 300_000;
// Nothing tells the agent of a `docker image prune`, so it checks its images again. That asks nothing of the registry.
const LOOK_AGAIN_MS = 300_000;
const LONGEST_REASON = 1000;

/** Applies a new list. An image keeps its state, except that a new login need not wait out the old one's failures. */
export function afterList(known: ReadonlyMap<string, Entry>, list: ImageList, now: number): Map<string, Entry> {
  const entries = list.images.map(({ login, ...wanted }): [string, Entry] => {
    const key = imageKey(wanted);
    const access = login === undefined ? undefined : list.logins[login];
    const entry = known.get(key) ?? { ...wanted, state: 'waiting', failures: 0, dueAt: now };
    const deservesRetry = entry.failures > 0 && !isDeepStrictEqual(entry.access, access);
    return [key, { ...entry, access, ...(deservesRetry && { failures: 0, dueAt: now }) }];
  });
  return new Map(entries);
}

export function afterArrival(entry: Entry, now: number): Entry {
  return { ...entry, state: 'held', reason: undefined, failures: 0, dueAt: now + LOOK_AGAIN_MS };
}

export function afterStop(entry: Entry): Entry {
  return entry.state === 'pulling' ? { ...entry, state: 'waiting' } : entry;
}

/** `chance`, from 0 to 1, shortens the wait by up to half, so that hosts do not all return to a registry at once. */
export function afterFailure(entry: Entry, reason: string, now: number, chance: number): Entry {
  const failures = entry.failures + 1;
  const wait = backOffMs(failures, FIRST_WAIT_MS, LONGEST_WAIT_MS) * (1 - chance / 2);
  return { ...entry, state: 'failed', reason: reason.slice(0, LONGEST_REASON), failures, dueAt: now + wait };
}

/** Returns the image that has been due longest, so that one which keeps failing holds up no other. */
export function nextInLine(entries: Iterable<Entry>): Entry | undefined {
  let first: Entry | undefined;
  for (const entry of entries) if (!first || entry.dueAt < first.dueAt) first = entry;
  return first;
}

export function reportOf({ runtime, image, state, reason }: Entry): ImageReport {
  return { runtime, image, state, reason };
}
