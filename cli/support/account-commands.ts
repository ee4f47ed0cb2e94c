import { resolve } from 'node:path';
import { Command } from 'commander';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import { type Account, type AccountKind, type Accounts, changeAccounts, readAccounts } from '../auth/accounts.ts';
import { loadSettings, ownSettingsPath } from '../server/settings.ts';
import { orchestratorDataDir } from './local-orchestrator.ts';
import { report, table } from './output.ts';

export interface AccountFlags {
  dataDir: string;
  readOnly?: boolean;
  nameServer?: boolean;
  json?: boolean;
}

const WORDS = { users: { one: 'user', command: 'login' }, tokens: { one: 'token', command: 'token' } };

/** A command that works on the orchestrator's data directory, whether or not it is running. */
export function accountCommand(name: string, description: string): Command {
  return new Command(name)
    .description(description)
    .option('--data-dir <dir>', 'the orchestrator’s data directory', (dir) => resolve(dir), orchestratorDataDir())
    .option('--json', 'print JSON');
}

export function roleOf({ readOnly, nameServer }: Pick<AccountFlags, 'readOnly' | 'nameServer'>): string {
  if (nameServer) return 'name-server';
  return readOnly ? 'read-only' : 'admin';
}

export async function checkNoAdminAuth(dataDir: string): Promise<void> {
  if (!(await loadSettings(dataDir)).adminAuth) return;
  const problem = `${ownSettingsPath(dataDir)} sets adminAuth, so users and tokens come from there.`;
  throw new EdgetideError('conflict', problem, 'Change them there, or remove that setting and restart.');
}

export function listAccounts(kind: AccountKind, flags: AccountFlags): void {
  const listed = (readAccounts(flags.dataDir)?.[kind] ?? []).map((account: Account) => {
    return { name: account.name, role: roleOf(account), created: new Date(account.created).toISOString() };
  });
  const rows = listed.map(({ name, role, created }) => [name, role, created.slice(0, 10)]);
  const text = rows.length > 0 ? table([['NAME', 'ROLE', 'SET ON'], ...rows]) : `No ${kind} in ${flags.dataDir}.`;
  report(flags, { [kind]: listed }, text);
}

export function removeAccount(kind: AccountKind, name: string, { dataDir }: AccountFlags): Promise<Accounts> {
  if (!readAccounts(dataDir)?.[kind].some((account) => account.name === name)) {
    const problem = `There is no ${WORDS[kind].one} ${quote(name)} in ${dataDir}.`;
    throw new EdgetideError('not-found', problem, `List them with \`edgetide ${WORDS[kind].command} ls\`.`);
  }
  return changeAccounts(dataDir, (all) => ({ ...all, [kind]: all[kind].filter((account) => account.name !== name) }));
}
