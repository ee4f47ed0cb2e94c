import { DatabaseSync } from 'node:sqlite';
import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import { JsonTable } from '../../lib/support/json-table.ts';
import type { HostEntry } from './entries.ts';
import type { Change, Kind } from './store/shared-tables.ts';
import type { Store } from './store/store.ts';

/** Which fleet a store belongs to. One that has never met an etcd has none. */
export interface Membership {
  fleet: string;
  /** False before its move is done, and after it has left: then this store is the only truth. */
  onEtcd: boolean;
  /** `edgetide etcd leave` has copied all that etcd holds, and may have deleted it there. */
  leaving?: true;
}

const KEY = 'membership/1';
const CONTENT: readonly Kind[] = [
  'services',
  'hosts',
  'registries',
  'secrets',
  'records',
  'certificates',
  'acme_accounts',
  'volumes',
];

export function membershipOf(store: Store): Membership | undefined {
  return store.replica.get(KEY) as Membership | undefined;
}

/** Reads a store of any format without migrating it. */
export function isFileOnEtcd(path: string): boolean {
  const database = new DatabaseSync(path, { readOnly: true });
  try {
    if (!database.prepare("SELECT 1 FROM sqlite_schema WHERE name = 'replica'").get()) return false;
    return new JsonTable<Membership>(database, 'replica').get(KEY)?.onEtcd === true;
  } finally {
    database.close();
  }
}

export function setMembership(store: Store, membership: Membership): void {
  store.writeNow(() => store.replica.set(KEY, membership));
}

/** Whether the entries hold anything that the owner asked for. */
function hasContent(entries: readonly Change[]): boolean {
  return entries.some(({ kind, value }) => {
    if (kind === 'sites') return (value as unknown[]).length > 0;
    return CONTENT.includes(kind) && !(kind === 'hosts' && (value as HostEntry).transient);
  });
}

/** As `hasContent`, for entries that cannot be opened, and whose kinds alone are known. */
export function mayHaveContent(kinds: readonly (Kind | undefined)[]): boolean {
  return kinds.some((kind) => kind === 'sites' || (kind !== undefined && CONTENT.includes(kind)));
}

export interface Local {
  membership: Membership | undefined;
  hasContent: boolean;
}

export function localOf(store: Store, entries: readonly Change[] = store.shared.entries()): Local {
  return { membership: membershipOf(store), hasContent: hasContent(entries) };
}

/** Throws if the store and the settings disagree on whether the fleet is in etcd. It works while etcd is down. */
export function checkStart(store: Store, dataDir: string, hasEtcd: boolean): void {
  const isOnEtcd = membershipOf(store)?.onEtcd === true;
  if (isOnEtcd && !hasEtcd) {
    const problem = `The fleet in ${dataDir} is kept in etcd, where another orchestrator may lead it.`;
    const remedy = 'Start it with --etcd, or run `edgetide etcd leave`. If etcd is gone for good, add --force to that.';
    refuseConflict(problem, remedy);
  }
  if (hasEtcd && !isOnEtcd && hasContent(store.shared.entries())) throw unmoved(dataDir);
}

function unmoved(place: string): EdgetideError {
  const remedy = 'Run `edgetide etcd move` first. To join a fleet that is in etcd already, use an empty --data-dir.';
  return new EdgetideError('conflict', `The fleet in ${place} has not been moved to etcd.`, remedy);
}

/** Throws unless the store may copy this etcd, or begin a fleet in one that has no `marker`. */
export function checkJoin(
  { membership, hasContent }: Local,
  marker: { fleet: string; moving?: unknown } | undefined,
): void {
  if (marker?.moving) {
    const remedy = 'Wait for `edgetide etcd move` to end, or run it again if it was interrupted.';
    refuseConflict('A fleet is half moved into etcd.', remedy);
  }
  if (!hasContent) return;
  if (!membership?.onEtcd) throw unmoved('this data directory');
  if (!marker) {
    // The fleet is not put back automatically, since the first orchestrator to notice may have the oldest copy.
    const remedy =
      'Check --etcd and --etcd-prefix. If etcd has lost its data, stop the orchestrator that led last and run `edgetide etcd move` there.';
    refuseConflict('etcd does not hold this fleet.', remedy);
  }
  if (marker.fleet !== membership.fleet) {
    const remedy = 'Check --etcd and --etcd-prefix. To join that fleet, use an empty --data-dir.';
    refuseConflict('etcd holds another fleet than this data directory does.', remedy);
  }
}

const EPOCH_KEY = 'epoch/1';

/** The highest epoch that this store has heard of. Agents obey none lower, whatever becomes of etcd. */
export function storedEpoch(store: Store): number {
  return (store.replica.get(EPOCH_KEY) as number | undefined) ?? 0;
}

export function raiseEpoch(store: Store, epoch: number): void {
  if (epoch > storedEpoch(store)) store.record(() => store.replica.set(EPOCH_KEY, epoch));
}
