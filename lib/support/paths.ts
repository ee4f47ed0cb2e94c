import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { dirname, extname, join } from 'node:path';

const codeRoot = join(import.meta.dirname, '../..');

/** A file that ships with the package, whether this runs from the sources or from dist/. */
export function packagePath(...parts: string[]): string {
  return join(existsSync(join(codeRoot, 'package.json')) ? codeRoot : dirname(codeRoot), ...parts);
}

/** Stored sample services hold this path in their command, so it must never change. */
export const SAMPLE_SERVER: string = packagePath('dist/experiment/sample-server.js');

/** One of the package's own programs, such as "cli/bin", to run in a process of its own. */
export function programPath(name: string): string {
  return join(codeRoot, name + extname(import.meta.filename));
}

/** Per user and outside any checkout, as the XDG base directory rules have it. */
export function defaultDataDir(role: 'orchestrator' | 'agent' | 'dns'): string {
  return join(process.env.XDG_DATA_HOME || join(homedir(), '.local', 'share'), 'edgetide', role);
}
