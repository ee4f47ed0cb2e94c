import { createRequire } from 'node:module';
import { basename } from 'node:path';
import { run } from '../../lab/harness/command.ts';

const versions = new Map<string, string>();

/** Notes the version in what a program says of itself. Ask the daemon, since its client may be another release. */
export function noteVersion(program: string, said: string): void {
  const [version] = /\d+(\.\d+)+/.exec(said) ?? [];
  if (!version) throw new Error(`${program} gave no version: ${said}`);
  versions.set(program, version);
}

/** For a program that is its own daemon. Some print their version only beside their usage, on either stream. */
export async function noteVersionOf(program: string, flag: string): Promise<void> {
  const { stdout, stderr } = await run(program, [flag]);
  noteVersion(basename(program), stdout + stderr);
}

export function notePackageVersion(name: string): void {
  noteVersion(name, createRequire(import.meta.url)(`${name}/package.json`).version);
}

/** Returns the versions that were noted since the last call, by program. */
export function takeVersions(): Record<string, string> {
  const taken = Object.fromEntries(versions);
  versions.clear();
  return taken;
}
