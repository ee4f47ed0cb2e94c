import type { Sample } from '../../../lib/model/events.ts';

/** All that orchestrators share, beside demand. Each kind but `sites` and `revisions` is a JSON table of that name. */
export const KINDS = [
  'services',
  'revisions',
  'hosts',
  'sites',
  'registries',
  'secrets',
  'records',
  'certificates',
  'acme_accounts',
  'ssh_keys',
  'targets',
  'instances',
  'profiles',
  'host_notes',
  'volumes',
  'settings',
] as const;
export type Kind = (typeof KINDS)[number];

/** With no `value`, the entry is gone. */
export interface Change {
  kind: Kind;
  key: string;
  value?: unknown;
}

export interface UnitSample extends Sample {
  /** Whether its demand is CPU. */
  cpu: boolean;
  /** The number of the seed that it is from, if it was not observed. A newer seed has a higher one. */
  seed?: number;
}

/** Where the truth is, when the store is only a copy. */
export interface Mirror {
  /** Calls `keep` once the changes are there, and before any later write. */
  write(changes: readonly Change[], keep: () => void): Promise<void>;
  /** For the loop's own records, which follow in a batch. */
  note(change: Change): void;
  seed(samples: readonly UnitSample[]): Promise<void>;
  inTurn<Result>(command: () => Result | Promise<Result>): Promise<Result>;
}
