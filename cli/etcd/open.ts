import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { EtcdClient } from '../../fleet/etcd/client.ts';
import { parseFailoverSettings } from '../../fleet/failover/settings.ts';
import { Store } from '../../fleet/store/store.ts';
import { EdgetideError } from '../../model/errors.ts';
import { DatabaseInUse } from '../../support/database.ts';
import { STORE } from '../backup/manifest.ts';
import { checkNoRestore } from '../backup/restoring.ts';
import type { TransferFlags } from '../etcd.ts';
import { loadSettings } from '../orchestrator/settings.ts';
import { etcdOf } from '../support/etcd-options.ts';

/** It holds the store's lock throughout, so no orchestrator runs on it meanwhile. */
export async function withStore<Result>(
  dataDir: string,
  work: (store: Store) => Result | Promise<Result>,
): Promise<Result> {
  const store = openStore(dataDir);
  try {
    return await work(store);
  } finally {
    store.close();
  }
}

export async function withStoreAndEtcd<Result>(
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
    return new Store(dataDir, (message) => console.error(`Warning: ${message}`));
  } catch (error) {
    if (!(error instanceof DatabaseInUse)) throw error;
    throw new EdgetideError('conflict', error.problem, 'Stop its orchestrator first. The instances keep running.');
  }
}
