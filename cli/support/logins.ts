import { mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { z } from 'zod';
import { codeOf, EdgetideError, messageOf } from '../../model/errors.ts';
import { type RegistryAccess, registryAccessSchema } from '../../model/image.ts';

const VERSION = 1;
const fileSchema = z.object({ version: z.literal(VERSION), registries: z.record(z.string(), registryAccessSchema) });

export function loginsPath(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'edgetide', 'registries.json');
}

/** This user's logins, by registry. No error quotes the file, since it holds passwords. */
export function readLogins(path: string = loginsPath()): Map<string, RegistryAccess> {
  let json: { version?: unknown } | undefined;
  try {
    json = JSON.parse(readFileSync(path, 'utf8'));
  } catch (error) {
    if (codeOf(error) === 'ENOENT') return new Map();
    if (codeOf(error)) throw unusable(path, error);
  }
  if (typeof json?.version === 'number' && json.version > VERSION) {
    const problem = `${path} has format ${json.version}, and this Edgetide reads up to ${VERSION}.`;
    throw new EdgetideError('conflict', problem, 'Upgrade Edgetide.');
  }
  const { data } = fileSchema.safeParse(json);
  if (data) return new Map(Object.entries(data.registries));
  throw new EdgetideError('invalid', `${path} is damaged.`, 'Delete it, and run `edgetide registry login` again.');
}

export function writeLogins(logins: Map<string, RegistryAccess>, path: string = loginsPath()): void {
  const text = JSON.stringify({ version: VERSION, registries: Object.fromEntries(logins) }, undefined, 2);
  const draft = `${path}.${crypto.randomUUID()}`;
  try {
    mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
    try {
      writeFileSync(draft, `${text}\n`, { mode: 0o600, flag: 'wx', flush: true });
      renameSync(draft, path);
    } finally {
      rmSync(draft, { force: true });
    }
  } catch (error) {
    throw unusable(path, error);
  }
}

/** The stored login, with --plain-http for this one command. */
export function accessTo(registry: string, { plainHttp }: { plainHttp?: boolean }): RegistryAccess {
  return { ...readLogins().get(registry), ...(plainHttp && { plainHttp }) };
}

function unusable(path: string, error: unknown): EdgetideError {
  const remedy = 'Check its permissions and the free space, or set XDG_CONFIG_HOME to another folder.';
  return new EdgetideError('unavailable', `Cannot use ${path}: ${messageOf(error)}.`, remedy);
}
