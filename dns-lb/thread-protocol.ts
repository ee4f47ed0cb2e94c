import type { MessagePort } from 'node:worker_threads';
import type { Counter } from './lookup-counter.ts';
import type { DnsSettings } from './settings.ts';
import type { DnsPatch } from './table.ts';

/** Indexes into `signals`. */
export const SIGNAL = {
  /** The number of the last command posted, which the thread compares before each query. */
  sent: 0,
  applied: 1,
  /** 1 while the thread answers. It is cleared by the thread itself, as the main one may be too busy to notice. */
  serving: 2,
} as const;

/** Indexes into `limited`. */
export const LIMITED = { slip: 0, drop: 1 } as const;

export type Command =
  | { type: 'amend'; patch: DnsPatch; retired: string[]; counters: Map<string, Counter> }
  | { type: 'configure'; settings: DnsSettings }
  | { type: 'close' };

export interface NumberedCommand {
  number: number;
  command: Command;
}

export type Report =
  | { type: 'listening'; port: number }
  | { type: 'unbound'; code: string | undefined; message: string }
  | { type: 'held'; name: string };

/** Memory that `NameServer` shares with its thread. It outlives a thread that dies. */
export interface SharedState {
  signals: Int32Array;
  limited: Float64Array;
}

export interface ThreadData extends SharedState {
  settings: DnsSettings;
  commands: MessagePort;
}

export function sharedState(): SharedState {
  return {
    signals: new Int32Array(new SharedArrayBuffer(Object.keys(SIGNAL).length * Int32Array.BYTES_PER_ELEMENT)),
    limited: new Float64Array(new SharedArrayBuffer(Object.keys(LIMITED).length * Float64Array.BYTES_PER_ELEMENT)),
  };
}
