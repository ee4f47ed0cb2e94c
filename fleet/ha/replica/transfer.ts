import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import { RANDOM_IDS } from '../../../lib/support/clock.ts';
import {
  KINDS,
  type Membership,
  mayHaveContent,
  membershipOf,
  raiseEpoch,
  type Store,
  setMembership,
  storedEpoch,
} from '../../state/index.ts';
import type { Etcd } from '../etcd/client.ts';
import { ELECTION, LEADER, readElection } from '../etcd/election-state.ts';
import type { Operation } from '../etcd/wire.ts';
import { DemandReader, markCopied } from './demand-copy.ts';
import { expired, pagesOf } from './demand-pages.ts';
import {
  differences,
  EtcdKeyCodec,
  inBatches,
  kindOf,
  openSnapshot,
  type RawSnapshot,
  readRawSnapshot,
  type Snapshot,
  sharedEntries,
  unchanged,
} from './key-codec.ts';
import { CATALOGUE, CLEAR_HISTORY, DEMAND, HEAD, MARKER, markerText, STORE } from './layout.ts';
import type { Keyring, SealingKey } from './sealing-key.ts';

interface MoveOptions {
  /** Overwrite what etcd holds of the same fleet. */
  replace?: boolean;
  /** Returns the writes for what the fleet keeps outside its store. */
  beside?: (key: SealingKey) => Operation[];
}

interface Moved {
  /** False if it had been moved before. */
  changed: boolean;
  /** Pages of the oldest demand, which stay in the store alone since they do not fit. */
  pagesLeft: number;
}

/**
 * Copies a store into etcd, sealed. The marker goes in first and says that the move is unfinished, which keeps orchestrators
 * away, and the store loses nothing, so after an interruption the next run simply begins again.
 */
export async function moveToEtcd(
  store: Store,
  client: Etcd,
  keyring: Keyring,
  { replace = false, beside }: MoveOptions = {},
): Promise<Moved> {
  const found = await readRawSnapshot(client);
  const membership = membershipOf(store);
  if (isMoved(membership, found, replace)) return { changed: false, pagesLeft: 0 };
  const fleet = membership?.fleet ?? RANDOM_IDS.uuid();
  setMembership(store, { fleet, onEtcd: membership?.onEtcd ?? false });

  const key = keyring.ensureKey();
  const claim = markerText({ fleet, keyId: key.id, moving: RANDOM_IDS.uuid() });
  const cleared = [DEMAND, ...KINDS.map((kind) => `${CATALOGUE}${kind}/`)].map((deletePrefix) => ({ deletePrefix }));
  const wasClear = found.marker && (!found.marker.keyId || found.marker.sealing);
  await changeWhileNoneLeads(client, found, [
    ...cleared,
    ...(beside?.(key) ?? []),
    ...(wasClear ? [{ put: CLEAR_HISTORY, value: '1' }] : []),
    { delete: HEAD },
    { put: MARKER, value: claim },
  ]);
  const send = async (operations: Operation[]): Promise<void> => {
    const guards = [{ key: MARKER, value: claim }];
    if (!(await client.transact({ guards, operations })).succeeded) throw disturbed();
  };

  const entries = sharedEntries(store);
  const codec = new EtcdKeyCodec({ key });
  for (const edits of inBatches(codec.editsFor(entries))) await send(codec.operationsFor(edits));
  const pages = [...pagesOf('past', store.history.everySample(), RANDOM_IDS)];
  const pageKeys = pages.map(({ key }) => key);
  const tooOld = new Set(expired(pageKeys, -Infinity));
  for (const page of pages.filter(({ key }) => !tooOld.has(key))) {
    await send([{ put: page.key, value: page.value }]);
    markCopied(store, page.key);
  }
  if (differences(openSnapshot(await readRawSnapshot(client), keyring).entries, entries).length > 0) throw disturbed();
  // The store is marked before etcd is, or it could go on alone while others lead its copy.
  setMembership(store, { fleet, onEtcd: true });
  await send([{ put: MARKER, value: markerText({ fleet, keyId: key.id }) }]);
  return { changed: true, pagesLeft: tooOld.size };
}

/** Throws if what etcd holds must not be overwritten. */
function isMoved(membership: Membership | undefined, { marker, keys }: RawSnapshot, replace: boolean): boolean {
  if (!marker) return false;
  if (marker.fleet !== membership?.fleet) {
    // An orchestrator that was started too early has begun an empty one.
    if (!marker.moving && !mayHaveContent(keys.map(({ key }) => kindOf(key)))) return false;
    const remedy = 'Nothing was changed. Give this fleet its own --etcd-prefix.';
    refuseConflict('etcd holds another fleet.', remedy);
  }
  if (marker.moving || replace) return false;
  if (membership.onEtcd) return true;
  const problem = 'etcd still holds this fleet, and either may have changed since this data directory left it.';
  const remedy = 'Add --replace to overwrite what etcd holds. To keep that instead, start with an empty --data-dir.';
  refuseConflict(problem, remedy);
}

function disturbed(): EdgetideError {
  const remedy = 'The data directory has lost nothing. Run the command again, from one place only.';
  return new EdgetideError('conflict', 'The keys in etcd changed during the move.', remedy);
}

/**
 * Brings the store up to date and then deletes the fleet from etcd, so that no other orchestrator can lead it. Returns
 * false if the store was on its own already. `beside` fetches what the fleet keeps outside its store, and says how to
 * delete it.
 */
export async function leaveEtcd(
  store: Store,
  client: Etcd,
  keyring: Keyring,
  beside?: () => Promise<Operation[]>,
): Promise<boolean> {
  const membership = membershipOf(store);
  if (!membership) return false;
  const found = await readRawSnapshot(client);
  const isThere = found.marker?.fleet === membership.fleet;
  const isHalfMoved = isThere && found.marker?.moving !== undefined;
  if (!membership.onEtcd && !isHalfMoved) return false;
  if (!isThere && !membership.leaving) {
    const remedy = 'Check --etcd and --etcd-prefix. If etcd has lost it, go on from this machine’s copy with --force.';
    refuseConflict('etcd does not hold this fleet.', remedy);
  }
  if (isThere) {
    await changeWhileNoneLeads(client, found, []);
    if (!isHalfMoved) await copyToStore(store, client, openSnapshot(found, keyring));
    const deletions = (!isHalfMoved && (await beside?.())) || [];
    raiseEpoch(store, readElection((await client.range(ELECTION)).entries).epoch.highest);
    setMembership(store, { ...membership, leaving: true });
    await changeWhileNoneLeads(client, found, [...deletions, { deletePrefix: STORE }]);
  }
  standAlone(store, membership);
  return true;
}

/** For an etcd that is gone: the store goes on as it is. */
export function leaveWithoutEtcd(store: Store): boolean {
  const membership = membershipOf(store);
  if (membership?.onEtcd) standAlone(store, membership);
  return membership?.onEtcd === true;
}

async function copyToStore(store: Store, client: Etcd, { entries }: Snapshot): Promise<void> {
  const changes = differences(sharedEntries(store), entries);
  store.writeNow(() => store.shared.put(changes));
  const demand = new DemandReader(client, store);
  await demand.list();
  await demand.copy();
}

function standAlone(store: Store, { fleet }: Membership): void {
  // Agents then refuse the last leader, should it still run.
  raiseEpoch(store, storedEpoch(store) + 1);
  setMembership(store, { fleet, onEtcd: false });
}

/** Applies the operations only if etcd is still as `found`, and the fleet has no leader. */
async function changeWhileNoneLeads(client: Etcd, found: RawSnapshot, operations: Operation[]): Promise<void> {
  const guards = [unchanged(LEADER, undefined), unchanged(HEAD, found.head), unchanged(MARKER, found.markerText)];
  const { succeeded, entries } = await client.transact({ guards, operations, otherwise: [{ get: LEADER }] });
  if (succeeded) return;
  const name = readElection(entries).leader.claim?.name;
  const problem = name ? `The orchestrator ${name} leads the fleet in etcd.` : 'The fleet in etcd has just changed.';
  const remedy = 'Stop every orchestrator, and run the command again. One that was killed leads until its lease ends.';
  refuseConflict(problem, remedy);
}
