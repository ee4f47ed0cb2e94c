import { cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';

const LIMIT_MS = 60_000;
const QUIET = { windowMs: 100, busyShare: 0.25, limitMs: 2000 };

/** For set-up and clean-up; it is too coarse to time anything. */
export async function until(what: string, check: () => Promise<boolean>, limitMs: number = LIMIT_MS): Promise<void> {
  const deadline = performance.now() + limitMs;
  while (!(await check())) {
    if (performance.now() > deadline) throw new Error(`Gave up waiting until ${what}.`);
    await sleep(100);
  }
}

function idleMsPerCore(): number {
  const cores = cpus();
  return cores.reduce((sum, { times }) => sum + times.idle, 0) / cores.length;
}

/**
 * Waits until the machine is quiet, so that no sample pays for the work that the last one left. A machine that is never
 * quiet gets a fixed rest. The random part keeps samples out of step with any timer.
 */
export async function settle(): Promise<void> {
  const deadline = performance.now() + QUIET.limitMs;
  for (let isQuiet = false; !isQuiet && performance.now() < deadline; ) {
    const [idleBefore, began] = [idleMsPerCore(), performance.now()];
    await sleep(QUIET.windowMs * (1 + Math.random() / 2));
    isQuiet = (idleMsPerCore() - idleBefore) / (performance.now() - began) >= 1 - QUIET.busyShare;
  }
}
