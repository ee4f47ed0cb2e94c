import type { InstanceSpec } from '../../lib/model/instance.ts';

export interface Listener {
  id: string;
  address: string;
  spec: Pick<InstanceSpec, 'port'>;
}

export interface ConnectionReading {
  /** A running total from any starting point. It may begin again at 0. */
  accepted: number;
  /** Of those, the ones that a proxy could not pass on and tried again, which are counted again then. */
  retried?: number;
  open: number;
  /** Where HTTP is terminated: a running total like `accepted`, of the requests passed to it. */
  requests?: number;
  /** A running total too, of those requests that were answered with a status of 500 or more. */
  errors?: number;
  /** The counter cannot tell the agent's own probes from clients. */
  includesProbes?: boolean;
}

export interface ConnectionCounter {
  /** Is given all of its instances every time, and forgets the rest. One that it cannot count is left out. */
  countConnections(listeners: readonly Listener[]): Promise<Map<string, ConnectionReading>>;
}
