import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Command, Option } from 'commander';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import {
  type Account,
  type AccountKind,
  type Accounts,
  accountsPath,
  changeAccounts,
  checkAccountName,
  readAccounts,
} from '../auth/accounts.ts';
import { digestOf, hashPassword, newToken } from '../auth/hashes.ts';
import { STORE } from '../backup/data-dir.ts';
import { loadSettings, ownSettingsPath } from '../server/settings.ts';
import { commandGroup, type DataDirFlags, dataDirCommand } from '../support/options.ts';
import { listing, report } from '../support/output.ts';
import { askUnseen, readPassword } from '../support/prompts.ts';

interface RoleFlags extends DataDirFlags {
  readOnly?: boolean;
  admin?: boolean;
  nameServer?: boolean;
  passwordStdin?: boolean;
}

const WORDS = { users: { one: 'user', command: 'login' }, tokens: { one: 'token', command: 'token' } };
const PASSWORD_LENGTH = { least: 8, most: 256 };

export function accountCommands(): Command[] {
  const set = dataDirCommand('set', 'add a user, or change one’s password; the first turns the login on')
    .argument('<user>', 'the user’s name, of up to 64 characters')
    .option('--read-only', 'may look at everything, and change nothing; a user who is so already stays so')
    .addOption(new Option('--admin', 'make a read-only user an admin').conflicts('readOnly'))
    .option('--password-stdin', 'read the password from standard input, instead of asking')
    .action(setUser);
  const login = commandGroup('login', 'set who may use the editor, the dashboard and the API', [
    set,
    dataDirCommand('ls', 'list the users').action((flags) => listAccounts('users', flags)),
    dataDirCommand('rm', 'remove a user, and end their sessions')
      .argument('<user>', 'the user’s name, of up to 64 characters')
      .action(removeUser),
  ]);
  const create = dataDirCommand('create', 'make a token and print it, this once')
    .argument('<name>', 'a name of up to 64 characters, such as prometheus')
    .option('--read-only', 'may look at everything, and change nothing')
    .addOption(new Option('--name-server', 'may run `edgetide dns`, and do nothing else').conflicts('readOnly'))
    .action(createToken);
  const token = commandGroup('token', 'make and revoke tokens for commands, scripts and Prometheus', [
    create,
    dataDirCommand('ls', 'list the tokens').action((flags) => listAccounts('tokens', flags)),
    dataDirCommand('revoke', 'end a token at once').argument('<name>', 'the token’s name').action(revokeToken),
  ]);
  return [login, token];
}

async function setUser(name: string, flags: RoleFlags): Promise<void> {
  checkAccountName(name);
  await checkNoAdminAuth(flags.dataDir);
  const user = { name, readOnly: false, hash: await hashPassword(await newPassword(flags)), created: Date.now() };
  await changeAccounts(flags.dataDir, ({ users, tokens }) => {
    // A new password alone must not promote anyone.
    user.readOnly = flags.readOnly ?? (!flags.admin && users.some((old) => old.name === name && old.readOnly));
    return { users: [...users.filter((other) => other.name !== name), user], tokens };
  });
  const text = `${name} can log in now (${roleOf(user)}). The login is stored in ${accountsPath(flags.dataDir)}.`;
  report(flags, { name, role: roleOf(user) }, text);
}

async function newPassword(flags: RoleFlags): Promise<string> {
  const password = await readPassword(flags);
  const { least, most } = PASSWORD_LENGTH;
  if (password.length < least || password.length > most || /[\r\n]/.test(password)) {
    throw new EdgetideError('invalid', `A password is one line of ${least} to ${most} characters.`, 'Choose another.');
  }
  if (process.stdin.isTTY && (await askUnseen('Once more: ')) !== password) {
    throw new EdgetideError('invalid', 'The two passwords differ.', 'Try again.');
  }
  return password;
}

async function removeUser(name: string, flags: DataDirFlags): Promise<void> {
  const { users } = await removeAccount('users', name, flags);
  const locked = users.length === 0 ? ' No user is left, so nobody can log in until you set one.' : '';
  report(flags, { removed: name }, `${name} is removed.${locked}`);
}

async function createToken(name: string, flags: RoleFlags): Promise<void> {
  checkAccountName(name);
  await checkNoAdminAuth(flags.dataDir);
  // A token that is stored in a mistyped directory would never work.
  if (!readAccounts(flags.dataDir) && !existsSync(join(flags.dataDir, STORE))) {
    const problem = `There is no orchestrator’s data in ${flags.dataDir}.`;
    throw new EdgetideError('conflict', problem, 'Check --data-dir, or run `edgetide start` first.');
  }
  const token = newToken();
  const role = flags.nameServer ? { readOnly: true, nameServer: true } : { readOnly: flags.readOnly ?? false };
  const added = { name, ...role, hash: digestOf(token), created: Date.now() };
  await changeAccounts(flags.dataDir, (all) => {
    if (!all.tokens.some((other) => other.name === name)) return { ...all, tokens: [...all.tokens, added] };
    throw new EdgetideError('conflict', `There is a token called ${name}.`, 'Revoke it, or choose another name.');
  });
  // Only the token is printed, so that EDGETIDE_TOKEN=$(edgetide token create NAME) works.
  report(flags, { name, role: roleOf(added), token }, token);
  if (process.stdout.isTTY && !flags.json) console.error('Put it in EDGETIDE_TOKEN. It cannot be shown again.');
}

async function revokeToken(name: string, flags: DataDirFlags): Promise<void> {
  await removeAccount('tokens', name, flags);
  report(flags, { revoked: name }, `The token ${name} is revoked.`);
}

function roleOf({ readOnly, nameServer }: Account): string {
  if (nameServer) return 'name-server';
  return readOnly ? 'read-only' : 'admin';
}

async function checkNoAdminAuth(dataDir: string): Promise<void> {
  if (!(await loadSettings(dataDir)).adminAuth) return;
  const problem = `${ownSettingsPath(dataDir)} sets adminAuth, so users and tokens come from there.`;
  throw new EdgetideError('conflict', problem, 'Change them there, or remove that setting and restart.');
}

function listAccounts(kind: AccountKind, flags: DataDirFlags): void {
  const listed = (readAccounts(flags.dataDir)?.[kind] ?? []).map((account: Account) => {
    return { name: account.name, role: roleOf(account), created: new Date(account.created).toISOString() };
  });
  const rows = listed.map(({ name, role, created }) => [name, role, created.slice(0, 10)]);
  report(flags, { [kind]: listed }, listing(['NAME', 'ROLE', 'SET ON'], rows, `No ${kind} in ${flags.dataDir}.`));
}

function removeAccount(kind: AccountKind, name: string, { dataDir }: DataDirFlags): Promise<Accounts> {
  if (!readAccounts(dataDir)?.[kind].some((account) => account.name === name)) {
    const problem = `There is no ${WORDS[kind].one} ${quote(name)} in ${dataDir}.`;
    throw new EdgetideError('not-found', problem, `List them with \`edgetide ${WORDS[kind].command} ls\`.`);
  }
  return changeAccounts(dataDir, (all) => ({ ...all, [kind]: all[kind].filter((account) => account.name !== name) }));
}
