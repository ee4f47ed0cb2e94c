import { copyFileSync } from 'node:fs';
import { isDeepStrictEqual } from 'node:util';
import type { Etcd, Failover, Keyring, Operation, SealingKey } from '../../fleet/ha/index.ts';
import { ACCESS, isFault, MARKER, openValue, readMarker, sealValue } from '../../fleet/ha/index.ts';
import type { State } from '../../fleet/state/index.ts';
import { messageOf } from '../../lib/model/errors.ts';
import { pause } from '../../lib/support/clock.ts';
import { parseVersioned } from '../support/private-file.ts';
import { ACCOUNTS_FORMAT, type Accounts, accountsPath, changeAccounts, readAccounts } from './accounts.ts';
import { mergeAccounts } from './merge-accounts.ts';

const IN_ETCD = { ...ACCOUNTS_FORMAT, repair: 'Delete it; an orchestrator then writes it again.' };
/** In the store: the accounts as this orchestrator and etcd last agreed on them. */
const AGREED = 'accounts/1';
const NOBODY: Accounts = { users: [], tokens: [] };
const PAUSE_MS = 1000;

interface Parties {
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
  let lastTrouble: string | undefined;
  while (!signal.aborted) {
    try {
      // Until it has been let in, the keys may be another fleet's.
      if (failover.hasJoined) await exchange({ client, keyring, signal, fleet: modules.state }, warn);
      lastTrouble = undefined;
    } catch (error) {
      const trouble = `Logins and tokens are not being shared with the other orchestrators. ${messageOf(error)}`;
      if (trouble !== lastTrouble && !signal.aborted && !isFault(error, 'unreachable', 'no-quorum')) warn(trouble);
      lastTrouble = trouble;
    }
    await pause(PAUSE_MS, signal);
  }
}

/** For a move: what puts this machine's accounts in place of any that etcd holds. */
export function accountsToMove(dataDir: string, key: SealingKey): Operation[] {
  const ours = readAccounts(dataDir);
  return [ours ? putting(ours, key) : { delete: ACCESS }];
}

/** For leaving: brings the file up to date, and returns what deletes the accounts from etcd. */
export async function takeAccountsBack(parties: Parties, warn: (text: string) => void): Promise<Operation[]> {
  await exchange(parties, warn);
  return [{ delete: ACCESS }];
}

/** Notes that etcd holds just what the file does, so that the next change to the file counts as one. */
export function agreeOnAccounts({ dataDir, store }: Parties['fleet']): void {
  store.writeNow(() => store.replica.set(AGREED, readAccounts(dataDir) ?? NOBODY));
}

function putting(accounts: Accounts, key: SealingKey | undefined): Operation {
  const json = JSON.stringify({ version: IN_ETCD.version, ...accounts });
  // An older version, which can still be part of a fleet with no seal, reads nothing but JSON here.
  return { put: ACCESS, value: key ? sealValue(ACCESS, json, key) : json };
}

async function exchange({ client, keyring, signal, fleet }: Parties, warn: (text: string) => void): Promise<void> {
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
  // A newcomer adds nothing, since its file may be an old copy with tokens that have been revoked.
  const merged = agreed && ours && theirs ? mergeAccounts(agreed, ours, theirs) : (theirs ?? ours);
  if (!merged) return;

  if (!isDeepStrictEqual(merged, theirs)) {
    const guards = [
      { key: MARKER, modRevision: marked.modRevision },
      { key: ACCESS, modRevision: entry?.modRevision ?? 0 },
    ];
    if (!(await client.transact({ guards, operations: [putting(merged, key)] }, { signal })).succeeded) return;
  }
  if (!isDeepStrictEqual(merged, ours)) {
    if (ours && !agreed) {
      const kept = `${accountsPath(dataDir)}.before-etcd`;
      copyFileSync(accountsPath(dataDir), kept);
      warn(`The fleet’s logins and tokens have replaced those of this machine, which are kept in ${kept}.`);
    }
    // A command may have changed the file meanwhile.
    await changeAccounts(dataDir, (current) => mergeAccounts(ours ?? NOBODY, current, merged));
  }
  if (!isDeepStrictEqual(merged, agreed)) store.writeNow(() => store.replica.set(AGREED, merged));
}
