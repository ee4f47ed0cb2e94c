import { copyFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Etcd, Failover, Keyring, Operation, SealingKey } from '../../fleet/ha/index.ts';
import { ACCESS, isFault, MARKER, openValue, readMarker, sealValue } from '../../fleet/ha/index.ts';
import type { State } from '../../fleet/state/index.ts';
import { messageOf } from '../../lib/model/errors.ts';
import { pause } from '../../lib/support/clock.ts';
import { parseVersioned } from '../support/private-file.ts';
import {
  ACCOUNTS_FORMAT,
  type Account,
  type Accounts,
  accountsPath,
  changeAccounts,
  NO_ACCOUNTS,
  readAccounts,
} from './accounts.ts';

const IN_ETCD = { ...ACCOUNTS_FORMAT, repair: 'Delete it; an orchestrator then writes it again.' };
/** The store's key for the accounts as this orchestrator and etcd last agreed on them. */
const AGREED = 'accounts/1';
const PAUSE_MS = 1000;

interface SharingContext {
  client: Etcd;
  keyring: Keyring;
  fleet: Pick<State, 'dataDir' | 'store'>;
  signal?: AbortSignal;
}

/**
 * Keeps the file of logins and tokens the same on every orchestrator. The commands change only the file, so they work
 * on a standby, on one that is stopped and while etcd is down.
 */
export async function shareAccounts(failover: Failover, warn: (text: string) => void): Promise<void> {
  const { client, keyring, signal, modules } = failover;
  let lastProblem: string | undefined;
  while (!signal.aborted) {
    try {
      // Until this orchestrator has joined, the keys in etcd may be another fleet's.
      if (failover.hasJoined) await syncAccounts({ client, keyring, signal, fleet: modules.state }, warn);
      lastProblem = undefined;
    } catch (error) {
      const problem = `Logins and tokens are not being shared with the other orchestrators. ${messageOf(error)}`;
      if (problem !== lastProblem && !signal.aborted && !isFault(error, 'unreachable', 'no-quorum')) warn(problem);
      lastProblem = problem;
    }
    await pause(PAUSE_MS, signal);
  }
}

/** Returns the operations by which `etcd move` replaces the accounts in etcd with this machine's. */
export function accountsToMove(dataDir: string, key: SealingKey): Operation[] {
  const ours = readAccounts(dataDir);
  return [ours ? putAccounts(ours, key) : { delete: ACCESS }];
}

/** Brings the file up to date for `etcd leave`, and returns the operations that delete the accounts from etcd. */
export async function takeAccountsBack(context: SharingContext, warn: (text: string) => void): Promise<Operation[]> {
  await syncAccounts(context, warn);
  return [{ delete: ACCESS }];
}

/** Records that etcd and the file agree, so that the next change to the file is seen as a change. */
export function agreeOnAccounts({ dataDir, store }: SharingContext['fleet']): void {
  store.writeNow(() => store.replica.set(AGREED, readAccounts(dataDir) ?? NO_ACCOUNTS));
}

function putAccounts(accounts: Accounts, key: SealingKey | undefined): Operation {
  const json = JSON.stringify({ version: IN_ETCD.version, ...accounts });
  // An unsealed fleet may include an older version, which reads only plain JSON here.
  return { put: ACCESS, value: key ? sealValue(ACCESS, json, key) : json };
}

async function syncAccounts(
  { client, keyring, signal, fleet }: SharingContext,
  warn: (text: string) => void,
): Promise<void> {
  const { dataDir, store } = fleet;
  const operations = [{ get: MARKER }, { get: ACCESS }];
  const { entries } = await client.transact({ operations }, { signal, repeatable: true });
  const [marked, entry] = [MARKER, ACCESS].map((wanted) => entries.find(({ key }) => key === wanted));
  // Until a new fleet's leader has written the marker, nothing says which key to seal with.
  if (!marked) return;
  const marker = readMarker(marked.value);
  const key = keyring.keyFor(marker);
  const json = entry && openValue(ACCESS, entry.value, { key, isPartial: marker?.sealing });
  const theirs = entry && parseVersioned(json ?? '', IN_ETCD, `The key ${ACCESS} in etcd`);
  const ours = readAccounts(dataDir);
  const agreed = store.replica.get(AGREED) as Accounts | undefined;
  // An orchestrator that has just joined adds nothing, since its file may be an old copy with revoked tokens.
  const merged = agreed && ours && theirs ? mergeAccounts(agreed, ours, theirs) : (theirs ?? ours);
  if (!merged) return;

  if (!isDeepStrictEqual(merged, theirs)) {
    const guards = [
      { key: MARKER, modRevision: marked.modRevision },
      { key: ACCESS, modRevision: entry?.modRevision ?? 0 },
    ];
    if (!(await client.transact({ guards, operations: [putAccounts(merged, key)] }, { signal })).succeeded) return;
  }
  if (!isDeepStrictEqual(merged, ours)) {
    if (ours && !agreed) {
      const kept = `${accountsPath(dataDir)}.before-etcd`;
      copyFileSync(accountsPath(dataDir), kept);
      warn(`The fleet’s logins and tokens have replaced those of this machine, which are kept in ${kept}.`);
    }
    // A command may have changed the file meanwhile.
    await changeAccounts(dataDir, (current) => mergeAccounts(ours ?? NO_ACCOUNTS, current, merged));
  }
  if (!isDeepStrictEqual(merged, agreed)) store.writeNow(() => store.replica.set(AGREED, merged));
}

/** Applies to `theirs` the changes from `base` to `ours`. If both changed an account, a removal wins, or else ours. */
export function mergeAccounts(base: Accounts, ours: Accounts, theirs: Accounts): Accounts {
  return {
    users: mergeList(base.users, ours.users, theirs.users),
    tokens: mergeList(base.tokens, ours.tokens, theirs.tokens),
    // A login that either side has turned on stays on.
    ...(ours.withoutLogin && theirs.withoutLogin && { withoutLogin: true }),
  };
}

function mergeList(...lists: [Account[], Account[], Account[]]): Account[] {
  const names = new Set([...lists[2], ...lists[1]].map(({ name }) => name));
  return [...names].flatMap((name) => {
    const [base, ours, theirs] = lists.map((list) => list.find((account) => account.name === name));
    if (isDeepStrictEqual(base, ours)) return theirs ?? [];
    return base && !theirs ? [] : (ours ?? []);
  });
}
