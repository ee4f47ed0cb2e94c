import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { Command, Option } from 'commander';
import { EdgetideError } from '../lib/model/errors.ts';
import { changeAccounts, checkAccountName, readAccounts } from './auth/accounts.ts';
import { digestOf, newToken } from './auth/hashes.ts';
import {
  type AccountFlags,
  accountCommand,
  checkNoAdminAuth,
  listAccounts,
  removeAccount,
  roleOf,
} from './support/account-commands.ts';
import { report } from './support/output.ts';

export function tokenCommand(): Command {
  const create = accountCommand('create', 'make a token and print it, this once')
    .argument('<name>', 'what it is for, such as prometheus')
    .option('--read-only', 'may look at everything, and change nothing')
    .addOption(new Option('--name-server', 'may run `edgetide dns`, and do nothing else').conflicts('readOnly'))
    .action(createToken);
  return new Command('token')
    .description('make and revoke tokens for commands, scripts and Prometheus')
    .addCommand(create)
    .addCommand(accountCommand('ls', 'list the tokens').action((flags) => listAccounts('tokens', flags)))
    .addCommand(accountCommand('revoke', 'end a token at once').argument('<name>').action(revokeToken));
}

async function createToken(name: string, flags: AccountFlags): Promise<void> {
  checkAccountName(name);
  await checkNoAdminAuth(flags.dataDir);
  // A token in a mistyped directory would open nothing.
  if (!readAccounts(flags.dataDir) && !existsSync(join(flags.dataDir, 'fleet.db'))) {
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
  // The token alone, for EDGETIDE_TOKEN=$(edgetide token create NAME).
  report(flags, { name, role: roleOf(added), token }, token);
  if (process.stdout.isTTY && !flags.json) console.error('Put it in EDGETIDE_TOKEN. It cannot be shown again.');
}

async function revokeToken(name: string, flags: AccountFlags): Promise<void> {
  await removeAccount('tokens', name, flags);
  report(flags, { revoked: name }, `The token ${name} is revoked.`);
}
