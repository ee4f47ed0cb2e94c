import { homedir } from 'node:os';
import { join } from 'node:path';
import type { Command } from 'commander';
import { z } from 'zod';
import { type RegistryAccess, registryAccessSchema } from '../../lib/model/image.ts';
import type { JsonFlag } from './output.ts';
import { readPrivateFile, writePrivateFile } from './private-file.ts';

const FORMAT = {
  version: 1,
  schema: z.object({ registries: z.record(z.string(), registryAccessSchema) }),
  repair: 'Delete it, and run `edgetide registry login` again.',
};

/** The flags of a command that reaches a registry itself. */
export interface RegistryFlags extends JsonFlag {
  plainHttp?: boolean;
}

export function loginsPath(): string {
  return join(process.env.XDG_CONFIG_HOME || join(homedir(), '.config'), 'edgetide', 'registries.json');
}

/** This user's logins, by registry. */
export function readLogins(path: string = loginsPath()): Map<string, RegistryAccess> {
  return new Map(Object.entries(readPrivateFile(path, FORMAT)?.registries ?? {}));
}

export function writeLogins(logins: Map<string, RegistryAccess>, path: string = loginsPath()): void {
  writePrivateFile(path, FORMAT, { registries: Object.fromEntries(logins) });
}

/** Returns the stored login to a registry. --plain-http applies to this one command, and is not stored. */
export function accessTo(registry: string, { plainHttp }: RegistryFlags): RegistryAccess {
  return { ...readLogins().get(registry), ...(plainHttp && { plainHttp }) };
}

export function withRegistryOptions(command: Command): Command {
  return command.option('--plain-http', 'reach the registry without TLS').option('--json', 'print JSON');
}
