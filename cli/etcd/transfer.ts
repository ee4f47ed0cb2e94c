import { existsSync } from 'node:fs';
import { join } from 'node:path';
import type { Moved } from '../../fleet/ha/index.ts';
import {
  EtcdClient,
  Keyring,
  leaveEtcd,
  leaveWithoutEtcd,
  moveToEtcd,
  parseFailoverSettings,
} from '../../fleet/ha/index.ts';
import { Events, Store } from '../../fleet/state/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DatabaseInUse } from '../../lib/support/database.ts';
import { accountsToMove, agreeOnAccounts, takeAccountsBack } from '../auth/shared-accounts.ts';
import { STORE } from '../backup/manifest.ts';
import { checkNoRestore } from '../backup/restoring.ts';
import type { TransferFlags } from '../etcd.ts';
import { loadSettings } from '../server/settings.ts';
import { etcdOf } from '../support/etcd-options.ts';

export function move(flags: TransferFlags): Promise<Moved & { services: number; hosts: number; isKeyNew: boolean }> {
  const { dataDir, replace } = flags;
  return withStoreAndEtcd(flags, async (store, client) => {
    const keyring = new Keyring(dataDir);
    const had = keyring.key;
    const moved = await moveToEtcd(store, client, keyring, { replace, beside: (key) => accountsToMove(dataDir, key) });
    if (moved.changed) agreeOnAccounts({ dataDir, store });
    const { services, hosts } = store.catalogue;
    return { ...moved, services: services.size, hosts: hosts.size, isKeyNew: moved.changed && !had };
  });
}

/** Returns whether the fleet was in etcd. */
export function leave(flags: TransferFlags): Promise<boolean> {
  const { dataDir } = flags;
  if (flags.force) return withStore(dataDir, leaveWithoutEtcd);
  return withStoreAndEtcd(flags, async (store, client) => {
    const keyring = new Keyring(dataDir);
    const parties = { client, keyring, fleet: { dataDir, store } };
    const changed = await leaveEtcd(store, client, keyring, () => takeAccountsBack(parties, warn));
    if (changed && keyring.hasClearValues) {
      warn('The fleet was never sealed, so its secrets stay in etcd’s history. Compact and defragment etcd.');
    }
    return changed;
  });
}

function warn(text: string): void {
  console.error(`Warning: ${text}`);
}

/** It holds the store's lock throughout, so no orchestrator runs on it meanwhile. */
async function withStore<Result>(dataDir: string, work: (store: Store) => Result | Promise<Result>): Promise<Result> {
  const store = openStore(dataDir);
  try {
    return await work(store);
  } finally {
    store.close();
  }
}

async function withStoreAndEtcd<Result>(
  flags: TransferFlags,
  work: (store: Store, client: EtcdClient) => Promise<Result>,
): Promise<Result> {
  const given = etcdOf(flags, (await loadSettings(flags.dataDir)).edgetide?.etcd);
  // It stands in no election, so any name will do.
  const client = new EtcdClient(parseFailoverSettings({ ...given, name: 'command' }).etcd);
  try {
    return await withStore(flags.dataDir, (store) => work(store, client));
  } finally {
    client.close();
  }
}

function openStore(dataDir: string): Store {
  checkNoRestore(dataDir);
  if (!existsSync(join(dataDir, STORE))) {
    const remedy = 'Give the orchestrator’s data directory with --data-dir. A new fleet needs no move.';
    throw new EdgetideError('not-found', `There is no ${STORE} in ${dataDir}.`, remedy);
  }
  try {
    const events = new Events().on('announced', (event) => event.type === 'fault' && warn(event.message));
    return new Store(dataDir, events);
  } catch (error) {
    if (!(error instanceof DatabaseInUse)) throw error;
    throw new EdgetideError('conflict', error.problem, 'Stop its orchestrator first. The instances keep running.');
  }
}
