import { setTimeout as sleep } from 'node:timers/promises';

const LIMIT_MS = 60_000;

/** For set-up and clean-up; it is too coarse to time anything. */
export async function until(what: string, check: () => Promise<boolean>): Promise<void> {
  const deadline = performance.now() + LIMIT_MS;
  while (!(await check())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
    await sleep(200);
  }
}

/** Lets the kernel finish taking down the last container. The random part keeps samples out of step with any timer. */
export function settle(): Promise<void> {
  return sleep(1000 + Math.random() * 1000);
}
