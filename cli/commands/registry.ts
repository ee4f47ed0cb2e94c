import { X509Certificate } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import type { Command } from 'commander';
import type { Client } from '../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { registryAccessSchema } from '../../lib/model/image.ts';
import { parseRegistryName } from '../../repository/reference.ts';
import { loginsPath, readLogins, writeLogins } from '../support/logins.ts';
import { type ClientOptions, clientCommand, clientOf, commandGroup } from '../support/options.ts';
import { report, warn } from '../support/output.ts';
import { readPassword } from '../support/prompts.ts';

type LogoutOptions = ClientOptions & { local?: boolean };

interface LoginOptions extends LogoutOptions {
  username?: string;
  passwordStdin?: boolean;
  plainHttp?: boolean;
  caFile?: string;
}

type ClientCall = (client: Client) => Promise<unknown>;

export function registryCommand(): Command {
  const login = clientCommand('login', 'check and store how to reach a registry, for you and for the orchestrator')
    .option('--username <name>', 'leave it out for a registry without a login')
    .option('--password-stdin', 'read the password from standard input, instead of asking')
    .option('--plain-http', 'reach it without TLS, which shows the password to the network')
    .option('--ca-file <file>', 'an extra certificate authority, in PEM')
    .action(logIn);
  const logout = clientCommand('logout', 'forget a registry').action(logOut);
  for (const command of [login, logout]) {
    command.argument('<host>', 'such as registry.example:5000').option('--local', 'leave the orchestrator as it is');
  }
  return commandGroup('registry', 'log in to image registries, and out', [login, logout]);
}

async function logIn(name: string, options: LoginOptions): Promise<void> {
  const { username, plainHttp, caFile } = options;
  const host = parseRegistryName(name);
  const client = options.local ? undefined : clientOf(options);
  const ca = caFile === undefined ? undefined : await readAuthority(caFile);
  const password = await passwordOf(options);
  // `validate` is not used here, since its error would quote the password.
  const { data: access, error } = registryAccessSchema.safeParse({ username, password, plainHttp, ca });
  if (error) throw invalid(`The ${String(error.issues[0]?.path[0])} is too long.`, 'Check what you gave for it.');

  const { Registry } = await import('../../repository/registry.ts');
  await new Registry(host, access).check();
  writeLogins(readLogins().set(host, access));
  const synced = await sync(client, (to) => to.putRegistry(host, access), 'does not have this login, so hosts lack it');
  const stored = `It is stored in ${loginsPath()}${synced ? ' and with the orchestrator' : ''}.`;
  report(options, { registry: host, username, orchestrator: synced }, `The login to ${host} works. ${stored}`);
}

async function logOut(name: string, options: LogoutOptions): Promise<void> {
  const host = parseRegistryName(name);
  const client = options.local ? undefined : clientOf(options);
  const logins = readLogins();
  const removed = logins.delete(host);
  if (removed) writeLogins(logins);
  const forget: ClientCall = (to) =>
    to.deleteRegistry(host).catch((error: unknown) => {
      if (!(error instanceof EdgetideError && error.kind === 'not-found')) throw error;
    });
  const synced = await sync(client, forget, 'may still have this login');
  const own = removed ? `Your login to ${host} is removed.` : `You had no login to ${host}.`;
  const text = synced ? `${own} The orchestrator now has none.` : own;
  report(options, { registry: host, removed, orchestrator: synced }, text);
}

/**
 * Passes a change on to the orchestrator, and returns whether it arrived. An unreachable orchestrator is only a
 * warning, since `image push` and `image ls` need none. A refusal is an error.
 */
async function sync(client: Client | undefined, call: ClientCall, consequence: string): Promise<boolean> {
  if (!client) return false;
  try {
    await call(client);
    return true;
  } catch (error) {
    if (!(error instanceof EdgetideError)) throw error;
    const problem = `${error.problem} It ${consequence}.`;
    const remedy = `${error.remedy} Then repeat this command, or add --local to leave the orchestrator out.`;
    if (error.kind !== 'unavailable') throw new EdgetideError(error.kind, problem, remedy);
    warn(`${problem} ${remedy}`);
    return false;
  }
}

/** Returns only the file's certificates. It may also hold a private key, which must not travel to the hosts. */
async function readAuthority(path: string): Promise<string> {
  const remedy = 'Give --ca-file a file with the authority’s certificate in PEM.';
  try {
    const blocks = (await readFile(path, 'utf8')).match(/-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g);
    if (!blocks) throw new Error('it holds no certificate');
    return blocks.map((block) => new X509Certificate(block).toString()).join('');
  } catch (error) {
    throw invalid(`Cannot use ${path}: ${messageOf(error)}.`, remedy);
  }
}

async function passwordOf({ username, passwordStdin }: LoginOptions): Promise<string | undefined> {
  if (!username) {
    if (passwordStdin) throw invalid('A password needs a user.', 'Add --username.');
    return undefined;
  }
  if (username.includes(':')) throw invalid('A user’s name cannot hold a colon.', 'Give --username the name alone.');
  const password = await readPassword({ passwordStdin });
  if (!password) throw invalid('No password was given.', 'Give one, or leave out --username.');
  return password;
}

function invalid(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('invalid', problem, remedy);
}
