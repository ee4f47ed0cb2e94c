export const PROBE_EVERY_MS = 1000;
/** An answer that takes longer is late. */
export const PROMPT_MS = 3000;
const MOST_PATIENCE_MS = 60_000;
const MISSES_TO_LEAVE = 3;

/**
 * How one probe ended. A `late` one got a good answer, which shows life but no readiness. A `void` one failed through
 * the agent's own fault, and shows nothing.
 */
export type Verdict = { kind: 'passed' } | { kind: 'late' | 'missed' | 'void'; fault: string; waitedMs: number };

/** What the probes have shown of an instance that has become ready. */
export interface Health {
  /** In a row, with the late ones. */
  misses: number;
  /** For how long every probe has failed. Undefined after a good answer, however late. */
  failingMs?: number;
  /** Why it is out of rotation. */
  unready?: string;
}

export function afterProbe(health: Health, verdict: Verdict): Health {
  if (verdict.kind === 'passed') return { misses: 0 };
  if (verdict.kind === 'void') return health;
  const misses = health.misses + 1;
  const unready = health.unready !== undefined || misses >= MISSES_TO_LEAVE ? verdict.fault : undefined;
  if (verdict.kind === 'late') return { misses, unready };
  const before = health.failingMs === undefined ? 0 : health.failingMs + PROBE_EVERY_MS;
  return { misses, unready, failingMs: before + verdict.waitedMs };
}

/** `restartAfter` is in seconds. */
export function mustRestart({ unready, failingMs = 0 }: Health, restartAfter: number): boolean {
  return unready !== undefined && failingMs >= restartAfter * 1000;
}

/**
 * How long to wait for an answer from an instance that has given no prompt one for `unwellMs`. The wait grows, so that
 * a probe gets to the front of a long queue in the end, and so that probes add little to that queue.
 */
export function patienceAfter(unwellMs: number): number {
  return Math.min(Math.max(unwellMs, PROMPT_MS), MOST_PATIENCE_MS);
}
