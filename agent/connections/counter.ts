import type { Connections } from '../../lib/model/agent-wire.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';

export interface Listener {
  id: string;
  address: string;
  spec: Pick<InstanceSpec, 'port'>;
}

export type Work = Required<Pick<Connections, 'busy' | 'answered' | 'servedMs' | 'idleMs'>>;

/** Its counts of connections, requests and errors are running totals, which may start anywhere and may fall back to 0. */
export interface ConnectionReading {
  accepted: number;
  /** Connections that a proxy could not pass on. Each is counted as accepted again when the proxy retries it. */
  retried?: number;
  open: number;
  /** Requests passed to the instance, where the host terminates HTTP. */
  requests?: number;
  /** Requests that were answered with a status of 500 or more. */
  errors?: number;
  /** Of the `open` connections, those that the program has yet to accept. */
  unaccepted?: number;
  /** Where the host terminates HTTP, what the instance did since the last reading. It is no running total. */
  work?: Work;
  /** The counter cannot tell the agent's own probes from clients. */
  includesProbes?: boolean;
}

/** By instance. */
export type Readings = Map<string, ConnectionReading>;

export interface ConnectionCounter {
  /** Takes all of the counter's instances every time, and forgets any other. It leaves out one that it cannot count. */
  countConnections(listeners: readonly Listener[]): Promise<Readings>;
}

/** What `tally` keeps of one instance between two readings. */
export interface Tally extends Pick<ConnectionReading, 'requests' | 'errors'> {
  /** Connections accepted, less those retried. */
  distinct: number;
  accepted: number;
  probes: number;
  open: number;
  /** 1 if a probe has begun that the counter may not have seen yet. */
  owed: number;
}

/**
 * Returns what clients did since the last reading. `begun` is the number of probes begun by the end of this reading,
 * and `overlapped` says that one ran during it. A doubtful connection counts as a probe, so an idle instance reads 0.
 */
export function tally(
  before: Tally | undefined,
  { accepted, retried = 0, open, requests, errors, unaccepted, work, includesProbes }: ConnectionReading,
  { begun, overlapped }: { begun: number; overlapped: boolean },
): { tally: Tally; connections: Connections } {
  const probes = includesProbes ? begun : 0;
  const doubtful = includesProbes && overlapped ? 1 : 0;
  const distinct = accepted - retried;
  // A total that has fallen has started again from zero.
  const seen = distinct - (before && accepted >= before.accepted ? before.distinct : 0);
  const surplus = before ? seen - (probes - before.probes) - before.owed : -doubtful;
  // Probes bypass the proxy, so its requests include none.
  const since = (total: number, last = total): number => (total >= last ? total - last : total);
  const [opened, clients] = [Math.max(surplus, 0), Math.max(open - doubtful, 0)];
  const earlier = before?.open ?? clients;
  return {
    tally: { distinct, accepted, probes, open: clients, owed: surplus < 0 ? doubtful : 0, requests, errors },
    connections: {
      opened,
      open: clients,
      // Where requests are not seen, a connection stands for one.
      ...(work ?? { busy: (earlier + clients) / 2, answered: Math.max(earlier + opened - clients, 0) }),
      ...(unaccepted !== undefined && { unaccepted: Math.min(unaccepted, clients) }),
      ...(requests !== undefined && { requests: since(requests, before?.requests) }),
      ...(errors !== undefined && { errors: since(errors, before?.errors) }),
    },
  };
}
