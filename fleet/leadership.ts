import type { LeadershipStatus } from '../lib/model/leadership.ts';

/** How one orchestrator calls another's API. */
export interface Peer {
  name: string;
  url: string;
  token: string;
  /** In PEM, if it serves HTTPS with a certificate of its own. */
  certificate?: string;
}

/** Whether this process may change the fleet. */
export interface Leadership {
  /** Set only while it leads. Each read checks the lease against the clock, so it is unset straight after a freeze. */
  readonly epoch: number | undefined;
  /** Set only while another is known to lead. */
  readonly leader: Peer | undefined;
  /** Undefined without etcd. */
  readonly status: LeadershipStatus | undefined;
  /** The listener is called after any of the above has changed. Returns the function that unsubscribes. */
  subscribe(listener: () => void): () => void;
}

export const SOLE_LEADER: Leadership = { epoch: 0, leader: undefined, status: undefined, subscribe: () => () => {} };
