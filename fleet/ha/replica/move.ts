import { EdgetideError } from '../../../lib/model/errors.ts';
import { RANDOM_IDS } from '../../../lib/support/clock.ts';
import type { Membership, Store } from '../../state/index.ts';
import { KINDS, mayHaveContent, membershipOf, setMembership } from '../../state/index.ts';
import type { Etcd, Operation } from '../etcd/client.ts';
import { Cells, differences, inBatches, kindOf } from './cells.ts';
import { expired, type Page, pagesOf } from './demand-pages.ts';
import { markCopied } from './demand-reader.ts';
import type { Keyring } from './keyring.ts';
import { CATALOGUE, CLEAR_HISTORY, DEMAND, HEAD, MARKER, markerText } from './layout.ts';
import type { SealingKey } from './sealing-key.ts';
import { sharedEntries } from './shared-form.ts';
import { openSnapshot, type RawSnapshot, readRawSnapshot } from './snapshot.ts';
import { changeWhileNoneLeads } from './unled.ts';

export interface MoveOptions {
  /** Overwrite what etcd holds of the same fleet. */
  replace?: boolean;
  /** For what the fleet keeps outside its store. */
  beside?: (key: SealingKey) => Operation[];
}

export interface Moved {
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
  options: MoveOptions = {},
): Promise<Moved> {
  const { replace = false, beside } = options;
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
  const cells = new Cells({ key });
  for (const edits of inBatches(cells.editsFor(entries))) await send(cells.operationsFor(edits));
  const { pages, pagesLeft } = demandThatFits(store);
  for (const page of pages) {
    await send([{ put: page.key, value: page.value }]);
    markCopied(store, page.key);
  }
  if (differences(openSnapshot(await readRawSnapshot(client), keyring).entries, entries).length > 0) throw disturbed();
  // Before etcd says so, or the store could go on alone while others lead its copy.
  setMembership(store, { fleet, onEtcd: true });
  await send([{ put: MARKER, value: markerText({ fleet, keyId: key.id }) }]);
  return { changed: true, pagesLeft };
}

/** Throws if what etcd holds must not be overwritten. */
function isMoved(membership: Membership | undefined, { marker, keys }: RawSnapshot, replace: boolean): boolean {
  if (!marker) return false;
  if (marker.fleet !== membership?.fleet) {
    // An orchestrator that was started too early has begun an empty one.
    if (!marker.moving && !mayHaveContent(keys.map(({ key }) => kindOf(key)))) return false;
    const remedy = 'Nothing was changed. Give this fleet its own --etcd-prefix.';
    throw new EdgetideError('conflict', 'etcd holds another fleet.', remedy);
  }
  if (marker.moving || replace) return false;
  if (membership.onEtcd) return true;
  const problem = 'etcd still holds this fleet, and either may have changed since this data directory left it.';
  const remedy = 'Add --replace to overwrite what etcd holds. To keep that instead, start with an empty --data-dir.';
  throw new EdgetideError('conflict', problem, remedy);
}

function demandThatFits(store: Store): { pages: Page[]; pagesLeft: number } {
  const all = [...pagesOf('past', store.history.everySample(), RANDOM_IDS)];
  const keys = all.map(({ key }) => key);
  const left = new Set(expired(keys, -Infinity));
  return { pages: all.filter(({ key }) => !left.has(key)), pagesLeft: left.size };
}

function disturbed(): EdgetideError {
  const remedy = 'The data directory has lost nothing. Run the command again, from one place only.';
  return new EdgetideError('conflict', 'The keys in etcd changed during the move.', remedy);
}
