import type { Command } from '../model/agent-wire.ts';
import type { Instance } from '../model/instance.ts';

export interface BookEntry {
  /** What the agent last said. Version 0 stands in for an instance that it has not yet heard of. */
  reported: Instance;
  /** Sent, or about to be, and not yet seen in a report. */
  pending?: Command;
}

/** The instance as it will be once its agent has the pending command, so that nothing is ordered twice. */
export function expectedOf({ reported, pending }: BookEntry): Instance {
  if (!pending || reported.phase === 'stopping') return reported;
  const { version } = pending;
  if (pending.goal === 'ready') {
    return reported.state === 'draining'
      ? { ...reported, version, state: 'starting', phase: 'probing' }
      : { ...reported, version };
  }
  if (reported.state === 'failed') return { ...reported, version, phase: 'stopping' };
  return { ...reported, version, state: 'draining', phase: reported.readyAt === undefined ? 'stopping' : undefined };
}

export function afterReport(entry: BookEntry | undefined, reported: Instance): BookEntry {
  const pending = entry?.pending;
  return pending && pending.version > reported.version ? { reported, pending } : { reported };
}
