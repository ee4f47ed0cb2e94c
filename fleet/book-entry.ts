import type { Command } from '../lib/model/agent-wire.ts';
import type { Instance } from '../lib/model/instance.ts';
import { stageOf } from '../lib/model/stage.ts';
import type { Span } from '../lib/model/timeline.ts';

export interface BookEntry {
  /** What the agent last said. Version 0 stands in for an instance that it has not yet heard of. */
  reported: Instance;
  /** Sent, or about to be, and not yet seen in a report. */
  pending?: Command;
  /** When it entered its present stage. */
  since?: number;
}

/** The instance as it will be once its agent has the pending command, so that nothing is ordered twice. */
export function expectedOf({ reported, pending }: BookEntry): Instance {
  if (!pending || reported.phase === 'stopping') return reported;
  const { version } = pending;
  const { state, phase, readyAt } = reported;
  const next = { ...reported, version, standby: pending.goal === 'warm' || undefined };
  const isPaused = state === 'warm' || phase === 'pausing' || phase === 'resuming';
  if (state === 'failed') return pending.goal === 'gone' ? { ...next, phase: 'stopping' } : next;
  if (pending.goal === 'ready') {
    if (isPaused) return { ...next, state: 'starting', phase: 'resuming' };
    return state === 'draining' ? { ...next, state: 'starting', phase: 'probing' } : next;
  }
  if (readyAt !== undefined && !isPaused) return { ...next, state: 'draining', phase: undefined };
  return pending.goal === 'warm' ? next : { ...next, state: 'draining', phase: 'stopping' };
}

export function afterReport(entry: BookEntry | undefined, reported: Instance): BookEntry {
  const pending = entry?.pending;
  return pending && pending.version > reported.version ? { reported, pending } : { reported };
}

/** The stage that the instance is in. An entry from before stages were kept has no `since`. */
export function currentSpan(entry: BookEntry): Span {
  const instance = expectedOf(entry);
  const { id, host, build, state, reason, readyAt, createdAt } = instance;
  const from = Math.round(entry.since ?? readyAt ?? createdAt);
  return { id, host, build, stage: stageOf(instance), from, to: null, ...(state === 'failed' && { reason }) };
}
