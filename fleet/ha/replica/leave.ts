import { EdgetideError } from '../../../lib/model/errors.ts';
import { SYSTEM_CLOCK } from '../../../lib/support/clock.ts';
import type { Membership, Store } from '../../state/index.ts';
import { membershipOf, raiseEpoch, setMembership, storedEpoch } from '../../state/index.ts';
import { ELECTION, readBallot } from '../etcd/ballot.ts';
import type { Etcd, Operation } from '../etcd/client.ts';
import { differences } from './cells.ts';
import { DemandReader } from './demand-reader.ts';
import type { Keyring } from './keyring.ts';
import { STORE } from './layout.ts';
import { sharedEntries } from './shared-form.ts';
import { openSnapshot, readRawSnapshot, type Snapshot } from './snapshot.ts';
import { changeWhileNoneLeads } from './unled.ts';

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
    throw new EdgetideError('conflict', 'etcd does not hold this fleet.', remedy);
  }
  if (isThere) {
    await changeWhileNoneLeads(client, found, []);
    if (!isHalfMoved) await copy(store, client, openSnapshot(found, keyring));
    const deletions = (!isHalfMoved && (await beside?.())) || [];
    raiseEpoch(store, readBallot((await client.range(ELECTION)).entries).epoch.highest);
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

async function copy(store: Store, client: Etcd, { entries }: Snapshot): Promise<void> {
  const changes = differences(sharedEntries(store), entries);
  store.writeNow(() => store.shared.put(changes));
  const demand = new DemandReader(client, store, SYSTEM_CLOCK, {
    isPredicting: () => false,
    onRetrain: () => undefined,
  });
  await demand.list();
  await demand.copy();
}

function standAlone(store: Store, { fleet }: Membership): void {
  // Agents then refuse the last leader, should it still run.
  raiseEpoch(store, storedEpoch(store) + 1);
  setMembership(store, { fleet, onEtcd: false });
}
