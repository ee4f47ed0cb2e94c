import type { InstanceLoad } from '../../model/load.ts';

/** An instance that holds so many times its concurrency plainly keeps requests waiting. */
export const WELL_OVER = 1.5;
/** Requests shorter than this come and go within a report. */
export const SHORT_MS = 250;

/** Whether most requests began and ended within the report. Their times then say more than a count of those open. */
export function areShort({ answered, servedMs = Infinity }: InstanceLoad, spanMs: number): boolean {
  // As long requests pile up, the first few to end are short too.
  return answered >= 5 && servedMs < (answered * spanMs) / 4;
}

/** Returns the mean requests in flight. For short ones it leaves out connections that stay open, such as WebSockets. */
export function busyOf(instance: InstanceLoad, spanMs: number): number {
  return areShort(instance, spanMs) ? Number(instance.servedMs) / spanMs : instance.busy;
}

/** Returns the time for which the instance held any request. Without `idleMs`, that is the most that it can have been. */
export function occupiedMsOf(instance: InstanceLoad, spanMs: number): number {
  return Math.max(Math.min(spanMs - (instance.idleMs ?? 0), busyOf(instance, spanMs) * spanMs), 0);
}

/** Returns the mean requests in flight while there were any, so that a batch is not taken for a light load. */
export function depthOf(instance: InstanceLoad, spanMs: number): number {
  const occupiedMs = occupiedMsOf(instance, spanMs);
  return occupiedMs > 0 ? (busyOf(instance, spanMs) * spanMs) / occupiedMs : 0;
}

/**
 * A host learns when a request began only as it ends, and until then guesses. But an instance that was idle and has
 * answered nothing is unlikely to have been at work for longer than it takes over an answer.
 */
export function withLikelyStart(instance: InstanceLoad, before: Held, spanMs: number, answerMs: number): InstanceLoad {
  const { answered, busy, idleMs = spanMs } = instance;
  const occupiedMs = spanMs - idleMs;
  if (answered > 0 || before.inFlight > 0 || occupiedMs <= answerMs) return instance;
  return { ...instance, idleMs: spanMs - answerMs, busy: (busy * answerMs) / occupiedMs };
}

/** What an instance holds as its next report begins. */
export interface Held {
  inFlight: number;
  /** The level of load that the next report is tallied under. */
  level: number;
  /** Those of `inFlight` that stay open while others are answered, so that they wait for nothing. */
  lingering: number;
}

export const NOTHING_HELD: Held = { inFlight: 0, level: 0, lingering: 0 };

export function heldBy(instance: InstanceLoad, before: Held, spanMs: number, concurrency: number): Held {
  const { inFlight, answered, servedMs = Infinity } = instance;
  const stayed = Math.min(before.inFlight, inFlight);
  // With no times, nothing says that a connection waits, so those beyond the concurrency are taken to be idle.
  let lingering = servedMs === Infinity ? Math.max(inFlight - concurrency, 0) : Math.min(before.lingering, inFlight);
  // A brief report has too few answers to account for what is in flight.
  if (spanMs >= 2 * SHORT_MS && servedMs < answered * SHORT_MS) {
    const accounted = servedMs / spanMs;
    lingering = stayed > WELL_OVER * concurrency + 3 * accounted ? Math.floor(stayed - accounted) : 0;
  }
  return { inFlight, lingering, level: areShort(instance, spanMs) ? depthOf(instance, spanMs) : inFlight - lingering };
}
