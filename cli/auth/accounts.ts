import { mkdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { z } from 'zod';
import { codeOf, EdgetideError } from '../../lib/model/errors.ts';
import { unusable } from '../../lib/support/private-text.ts';
import { type FileFormat, readPrivateFile, writePrivateFile } from '../support/private-file.ts';

const accountSchema = z.object({
  name: z.string(),
  readOnly: z.boolean(),
  /** A token for `edgetide dns` alone. It is also `readOnly`, since an older version ignores this field. */
  nameServer: z.boolean().optional(),
  hash: z.string(),
  /** Unix milliseconds. */
  created: z.int(),
});

const accountsSchema = z.object({
  users: z.array(accountSchema),
  tokens: z.array(accountSchema),
  /** Set while no login has ever existed, so that the owner needs none. An older version asks everyone for one. */
  withoutLogin: z.literal(true).optional(),
});

/** A user with a password, or a token. */
export type Account = z.output<typeof accountSchema>;
export type Accounts = z.output<typeof accountsSchema>;

export const NO_ACCOUNTS: Accounts = { users: [], tokens: [] };

export type AccountKind = 'users' | 'tokens';

export const ACCOUNTS_FORMAT: FileFormat<Accounts> = {
  version: 1,
  schema: accountsSchema,
  repair: 'Restore it from a backup, or delete it and run `edgetide login set` again.',
};
const ACCOUNT_NAME = /^\w[\w.@-]{0,63}$/;
/** A change takes milliseconds, so a lock this old belongs to a command that was killed. */
const ABANDONED_LOCK_MS = 10_000;

export function accountsPath(dataDir: string): string {
  return join(dataDir, 'access.json');
}

/** Returns undefined if there has never been a user or a token. */
export function readAccounts(dataDir: string): Accounts | undefined {
  return readPrivateFile(accountsPath(dataDir), ACCOUNTS_FORMAT);
}

/** Whether a login is required. It stays so after the last user is removed. */
export function hasLogin(accounts: Accounts | undefined): boolean {
  return accounts !== undefined && (!accounts.withoutLogin || accounts.users.length > 0);
}

export function checkAccountName(name: string): void {
  if (ACCOUNT_NAME.test(name)) return;
  const remedy = 'Use 1 to 64 letters, digits and the marks _ . @ -, and begin with a letter or a digit.';
  throw new EdgetideError('invalid', 'That name is not valid.', remedy);
}

/** Changes the accounts under a lock. Without one, a command could bring back a token that another just revoked. */
export async function changeAccounts(dataDir: string, change: (accounts: Accounts) => Accounts): Promise<Accounts> {
  const lock = `${accountsPath(dataDir)}.lock`;
  while (!takeLock(dataDir, lock)) await setTimeout(20);
  try {
    const changed = change(readAccounts(dataDir) ?? { ...NO_ACCOUNTS, withoutLogin: true });
    writePrivateFile(accountsPath(dataDir), ACCOUNTS_FORMAT, changed);
    return changed;
  } finally {
    rmSync(lock, { recursive: true, force: true });
  }
}

function takeLock(dataDir: string, lock: string): boolean {
  try {
    mkdirSync(dataDir, { recursive: true, mode: 0o700 });
    mkdirSync(lock);
    return true;
  } catch (error) {
    if (codeOf(error) !== 'EEXIST' || (error as { path?: string }).path !== lock) throw unusable(dataDir, error);
    const taken = statSync(lock, { throwIfNoEntry: false })?.mtimeMs ?? Date.now();
    if (Math.abs(Date.now() - taken) > ABANDONED_LOCK_MS) rmSync(lock, { recursive: true, force: true });
    return false;
  }
}
