import type { Connections } from '../../lib/model/agent-wire.ts';
import type { ConnectionReading } from './counter.ts';

/** The agent's probes of one instance, around one reading. */
export interface Probing {
  /** All that had been begun by the end of the reading. */
  begun: number;
  /** Whether one was under way at any moment of it. */
  overlapped: boolean;
}

export interface Tally {
  accepted: number;
  retried: number;
  requests?: number;
  errors?: number;
  probes: number;
  /** A probe that has been begun, and that the counter may yet see. */
  owed: number;
}

/** What clients did since the last reading. When in doubt a connection is taken for a probe, so idle reads as 0. */
export function tally(
  before: Tally | undefined,
  { accepted, retried = 0, open, requests, errors, includesProbes }: ConnectionReading,
  { begun, overlapped }: Probing,
): { tally: Tally; connections: Connections } {
  const probes = includesProbes ? begun : 0;
  const doubtful = includesProbes && overlapped ? 1 : 0;
  // A counter that has fallen has begun again from zero.
  const earlier = before && accepted >= before.accepted ? before.accepted - before.retried : 0;
  const seen = accepted - retried - earlier;
  const surplus = before ? seen - (probes - before.probes) - before.owed : -doubtful;
  const next = { accepted, retried, probes, owed: surplus < 0 ? doubtful : 0 };
  const connections = { opened: Math.max(surplus, 0), open: Math.max(open - doubtful, 0) };
  if (requests === undefined) return { tally: next, connections };
  return {
    tally: { ...next, requests, errors },
    connections: {
      ...connections,
      requests: requestsSince(before?.requests ?? requests, requests),
      ...(errors !== undefined && { errors: requestsSince(before?.errors ?? errors, errors) }),
    },
  };
}

/** Probes go straight to the instance, so none is among them. */
function requestsSince(earlier: number, total: number): number {
  return total >= earlier ? total - earlier : total;
}
