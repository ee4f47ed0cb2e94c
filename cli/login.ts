import { Command, Option } from 'commander';
import { EdgetideError } from '../lib/model/errors.ts';
import { accountsPath, changeAccounts, checkAccountName } from './auth/accounts.ts';
import { hashPassword } from './auth/hashes.ts';
import {
  type AccountFlags,
  accountCommand,
  checkNoAdminAuth,
  listAccounts,
  removeAccount,
  roleOf,
} from './support/account-commands.ts';
import { askUnseen, readPassword } from './support/ask-secret.ts';
import { report } from './support/output.ts';

interface SetFlags extends AccountFlags {
  passwordStdin?: boolean;
}

const PASSWORD_LENGTH = { least: 8, most: 256 };

export function loginCommand(): Command {
  const set = accountCommand('set', 'add a user, or change one’s password; the first turns the login on')
    .argument('<user>')
    .option('--read-only', 'may look at everything, and change nothing; a user who is so already stays so')
    .addOption(new Option('--admin', 'make a read-only user an admin').conflicts('readOnly'))
    .option('--password-stdin', 'read the password from standard input, instead of asking')
    .action(setUser);
  return new Command('login')
    .description('set who may use the editor, the dashboard and the API')
    .addCommand(set)
    .addCommand(accountCommand('ls', 'list the users').action((flags) => listAccounts('users', flags)))
    .addCommand(accountCommand('rm', 'remove a user, and end their sessions').argument('<user>').action(removeUser));
}

async function setUser(name: string, flags: SetFlags & { admin?: boolean }): Promise<void> {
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

async function newPassword(flags: SetFlags): Promise<string> {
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

async function removeUser(name: string, flags: AccountFlags): Promise<void> {
  const { users } = await removeAccount('users', name, flags);
  const locked = users.length === 0 ? ' No user is left, so nobody can log in until you set one.' : '';
  report(flags, { removed: name }, `${name} is removed.${locked}`);
}
