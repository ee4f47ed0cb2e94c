import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  copyKeyCommand,
  EtcdClient,
  Keyring,
  keyPath,
  leaveEtcd,
  leaveWithoutEtcd,
  moveToEtcd,
  parseFailoverSettings,
  readKey,
  SealingKey,
  writeKey,
} from '../../fleet/ha/index.ts';
import { Events, Store } from '../../fleet/state/index.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DatabaseInUse } from '../../lib/support/database.ts';
import { writePrivateText } from '../../lib/support/private-text.ts';
import { readFileUpTo, readUpTo } from '../../lib/support/read-input.ts';
import { accountsToMove, agreeOnAccounts, takeAccountsBack } from '../auth/shared-accounts.ts';
import { checkNoRestore, missingStore, STORE } from '../backup/data-dir.ts';
import { type EtcdFlags, etcdOf } from '../support/etcd-options.ts';
import type { DataDirFlags } from '../support/options.ts';
import { report, warn } from '../support/output.ts';
import { askUnseen } from '../support/prompts.ts';
import { loadSettings } from './settings.ts';

const LONGEST_INPUT = 4096;

type TransferFlags = EtcdFlags & DataDirFlags & { replace?: boolean; force?: boolean };

export async function move(flags: TransferFlags): Promise<void> {
  const { dataDir, replace } = flags;
  const moved = await withStoreAndEtcd(flags, async (store, client) => {
    const keyring = new Keyring(dataDir);
    const had = keyring.key;
    const moved = await moveToEtcd(store, client, keyring, { replace, beside: (key) => accountsToMove(dataDir, key) });
    if (moved.changed) agreeOnAccounts({ dataDir, store });
    const { services, hosts } = store.catalogue;
    return { ...moved, services: services.size, hosts: hosts.size, isKeyNew: moved.changed && !had };
  });
  const lines = [
    moved.changed
      ? `The fleet in ${dataDir} is now kept in etcd (services: ${moved.services}, hosts: ${moved.hosts}).`
      : `The fleet in ${dataDir} is in etcd already, and nothing was changed. --replace would overwrite it there.`,
    moved.pagesLeft > 0 && 'Its oldest demand does not fit there, and stays on this machine alone.',
    moved.isKeyNew && `It is sealed with a new key, ${keyPath(dataDir)}. Make a backup, which holds it.`,
    `Give each standby the key, by running ${copyKeyCommand('THIS-MACHINE')} there.`,
    'Run `edgetide start` with the same --etcd flags: here, and on each standby with a new --data-dir.',
  ];
  report(flags, { dataDir, ...moved }, ...lines);
}

export async function leave(flags: TransferFlags): Promise<void> {
  const { dataDir, force } = flags;
  const changed = await (force ? withStore(dataDir, leaveWithoutEtcd) : takeBack(flags));
  const outcome = force
    ? `The fleet goes on from its copy in ${dataDir}. Make sure that no other orchestrator of it ever runs again.`
    : `The fleet is now kept in ${dataDir} alone, and is deleted from etcd.`;
  const text = changed ? outcome : `The fleet in ${dataDir} is not kept in etcd, and nothing was changed.`;
  report(flags, { dataDir, changed }, text, 'Run `edgetide start` without --etcd, and with no `etcd` in its settings.');
}

/** Takes the fleet back out of etcd, and returns whether it was there. */
function takeBack(flags: TransferFlags): Promise<boolean> {
  const { dataDir } = flags;
  return withStoreAndEtcd(flags, async (store, client) => {
    const keyring = new Keyring(dataDir);
    const context = { client, keyring, fleet: { dataDir, store } };
    const changed = await leaveEtcd(store, client, keyring, () => takeAccountsBack(context, warn));
    if (changed && keyring.hasClearValues) {
      warn('The fleet was never sealed, so its secrets stay in etcd’s history. Compact and defragment etcd.');
    }
    return changed;
  });
}

/** Holds the store's lock during `work`, so that no orchestrator runs on it meanwhile. */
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
  // This client takes no part in elections, so any name will do.
  const client = new EtcdClient(parseFailoverSettings({ ...given, name: 'command' }).etcd);
  try {
    return await withStore(flags.dataDir, (store) => work(store, client));
  } finally {
    client.close();
  }
}

function openStore(dataDir: string): Store {
  checkNoRestore(dataDir);
  if (!existsSync(join(dataDir, STORE))) throw missingStore(dataDir, ' A new fleet needs no move.');
  try {
    const events = new Events().on('announced', (event) => event.type === 'fault' && warn(event.message));
    return new Store(dataDir, events);
  } catch (error) {
    if (!(error instanceof DatabaseInUse)) throw error;
    throw new EdgetideError('conflict', error.problem, 'Stop its orchestrator first. The instances keep running.');
  }
}

export function showKey(flags: DataDirFlags): void {
  const key = readKey(flags.dataDir);
  if (!key) {
    const remedy = 'Run this where the fleet was first led or moved to etcd, with that orchestrator’s --data-dir.';
    throw new EdgetideError('not-found', `There is no ${keyPath(flags.dataDir)}.`, remedy);
  }
  report(flags, { id: key.id, key: key.text }, key.text);
}

export async function setKey(flags: DataDirFlags): Promise<void> {
  const { dataDir } = flags;
  checkNoRestore(dataDir);
  const text = process.stdin.isTTY ? await askUnseen('Key: ') : String(await readUpTo(process.stdin, LONGEST_INPUT));
  const key = SealingKey.parse(text);
  if (!key) {
    const remedy = 'Nothing was changed. Give it the whole line that `edgetide etcd key show` prints.';
    throw new EdgetideError('invalid', text.trim() ? 'That is not a sealing key.' : 'No key was given.', remedy);
  }
  const path = keyPath(dataDir);
  const before = existsSync(path) ? String(readFileUpTo(path, LONGEST_INPUT)) : undefined;
  // The key that is replaced may be the only one that opens some fleet.
  const kept = before && before.trim() !== key.text ? `${path}.before-${Date.now()}` : undefined;
  if (before && kept) writePrivateText(kept, before);
  writeKey(dataDir, key);
  const done = `${path} now holds the key ${key.id}. An orchestrator that runs there needs no restart.`;
  report(flags, { id: key.id, path, kept }, done, kept && `What it held before is kept in ${kept}.`);
}
