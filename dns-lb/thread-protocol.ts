/** What passes between `NameServer` and its thread. */
import type { MessagePort } from 'node:worker_threads';
import type { DnsSettings } from './settings.ts';
import type { DnsPatch } from './table.ts';
import type { Family } from './zone.ts';

/** A name's lookups that have not been taken yet, in shared memory. */
export type Tally = Int32Array;
export const TALLY: Record<Family, number> = { ipv4: 0, ipv6: 1 };

/** Places in `signals`. */
export const SIGNAL = {
  /** The number of the last order posted, which the thread compares before each query. */
  sent: 0,
  applied: 1,
  /** 1 while the thread answers. It is cleared by the thread itself, as the main one may be too busy to notice. */
  serving: 2,
} as const;

/** Places in `limited`. */
export const LIMITED = { slip: 0, drop: 1 } as const;

export type Order =
  | { type: 'amend'; patch: DnsPatch; retired: string[]; tallies: Map<string, Tally> }
  | { type: 'configure'; settings: DnsSettings }
  | { type: 'close' };

export interface NumberedOrder {
  number: number;
  order: Order;
}

export type Report =
  | { type: 'listening'; port: number }
  | { type: 'unbound'; code: string | undefined; message: string }
  | { type: 'held'; name: string };

/** Outlives a thread that dies. */
export interface SharedState {
  signals: Int32Array;
  limited: Float64Array;
}

export interface ThreadData extends SharedState {
  settings: DnsSettings;
  orders: MessagePort;
}

export function sharedState(): SharedState {
  return {
    signals: new Int32Array(new SharedArrayBuffer(Object.keys(SIGNAL).length * Int32Array.BYTES_PER_ELEMENT)),
    limited: new Float64Array(new SharedArrayBuffer(Object.keys(LIMITED).length * Float64Array.BYTES_PER_ELEMENT)),
  };
}
