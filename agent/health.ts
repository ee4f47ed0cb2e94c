import { pause, sleep } from '../lib/support/clock.ts';
import { PROMPT_MS, type Prober, type ProbeTarget, type Verdict, verdictOn } from './probes.ts';

const PROBE_EVERY_MS = 1000;
const MOST_PATIENCE_MS = 60_000;
const MISSES_TO_LEAVE = 3;
// Waiting a tenth of the time so far delays a quick start by little, and leaves a slow one the processor.
const READINESS_PAUSE = { share: 0.1, shortestMs: 1, longestMs: 100 };
// Most starts are over by then, and the faults that their probes met are no news.
const QUIET_FOR_MS = 1000;

/** Counts the probes of a ready instance, which never overlap. */
export interface ProbeCount {
  begun: number;
  ended: number;
  /** The milliseconds that the last one took, if it passed. */
  latency?: number;
}

/** What the probes have shown of an instance that has become ready. */
export interface Health {
  /** Probes missed in a row, late ones included. */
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
function patienceAfter(unwellMs: number): number {
  return Math.min(Math.max(unwellMs, PROMPT_MS), MOST_PATIENCE_MS);
}

function readinessPause(probeEvery: number | undefined, waitedMs: number): number {
  const { share, shortestMs, longestMs } = READINESS_PAUSE;
  return probeEvery === undefined ? Math.min(Math.max(waitedMs * share, shortestMs), longestMs) : probeEvery * 1000;
}

interface ReadinessWait {
  seconds: number;
  /** It may have clients, so the agent's own faults must not use up its time. */
  hasServed: boolean;
  onFault(fault: string): void;
}

/**
 * Probes overlap, so that one whose first packet was lost does not hold up the next. But none is sent while the instance
 * holds one, or a server with one thread would begin life behind a queue of them. Throws at the time limit.
 */
export async function untilReady(
  prober: Prober,
  target: ProbeTarget,
  wait: ReadinessWait,
  signal: AbortSignal,
): Promise<void> {
  const { clock } = prober;
  const { health, probeEvery } = target.spec;
  const passed = new AbortController();
  const over = AbortSignal.any([signal, passed.signal]);
  const began = clock.monotonic();
  let deadline = began + wait.seconds * 1000;
  let lastFault = 'no answer';
  let sent = 0;
  const held = new Set<Promise<void>>();
  const send = (): Promise<void> => {
    const patienceMs = patienceAfter(clock.monotonic() - began);
    const asked = { ...target, isFirst: sent++ === 0 };
    const probing: Promise<void> = verdictOn(prober, asked, patienceMs, over, () => held.add(probing)).then(
      (verdict) => {
        held.delete(probing);
        if (verdict.kind === 'passed' || verdict.kind === 'late') return passed.abort();
        lastFault = verdict.fault;
        if (verdict.kind === 'void' && wait.hasServed) deadline = clock.monotonic() + wait.seconds * 1000;
      },
    );
    return probing;
  };
  try {
    while (!over.aborted && clock.monotonic() < deadline) {
      const probing = held.size === 0 ? send() : undefined;
      if (clock.monotonic() - began > QUIET_FOR_MS) wait.onFault(lastFault);
      // One ping repeats by itself, and is a whole process.
      if (health === 'ping') await probing;
      const now = clock.monotonic();
      await pause(Math.max(Math.min(readinessPause(probeEvery, now - began), deadline - now), 1), over, clock);
    }
    signal.throwIfAborted();
    if (!passed.signal.aborted) throw new Error(`It passed no probe in ${wait.seconds} s: ${lastFault}.`);
  } finally {
    passed.abort();
  }
}

/** Probes an instance that has become ready, until `signal`, and yields its health after each probe. */
export async function* healthOf(
  prober: Prober,
  target: () => ProbeTarget,
  unready: string | undefined,
  count: ProbeCount,
  signal: AbortSignal,
): AsyncGenerator<[Health, Verdict], never> {
  const { clock } = prober;
  let health: Health = { misses: 0, unready };
  let wellAt = clock.monotonic();
  for (;;) {
    await sleep(PROBE_EVERY_MS, signal, clock);
    count.begun += 1;
    const began = clock.monotonic();
    const verdict = await verdictOn(
      prober,
      target(),
      patienceAfter(health.unready === undefined ? 0 : began - wellAt),
      signal,
    );
    count.ended += 1;
    count.latency = verdict.kind === 'passed' ? Number((clock.monotonic() - began).toFixed(2)) : undefined;
    signal.throwIfAborted();
    if (verdict.kind === 'passed') wellAt = clock.monotonic();
    health = afterProbe(health, verdict);
    yield [health, verdict];
  }
}
