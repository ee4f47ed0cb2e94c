import { setTimeout as sleep } from 'node:timers/promises';

/** Ends early, and without an error, if the signal aborts. */
export function pause(milliseconds: number, signal: AbortSignal | undefined): Promise<void> {
  return sleep(milliseconds, undefined, { signal }).catch(() => undefined);
}
