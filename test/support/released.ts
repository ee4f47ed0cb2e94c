import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, renameSync, rmSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { packagePath } from '../../lib/support/paths.ts';

const RELEASE = '09ff41f';

/** The `edgetide` command of the last release, which is built from this repository's history once, and then cached. */
export async function releasedCommand(): Promise<string> {
  const cache = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'edgetide');
  const folder = join(cache, `release-${RELEASE}`);
  if (!existsSync(folder)) {
    mkdirSync(cache, { recursive: true });
    const scratch = mkdtempSync(`${folder}-`);
    const script =
      'git -C "$0" archive -o "$PWD/source.tar" "$1" && tar xf source.tar && npm ci --prefer-offline --no-audit';
    const { EDGETIDE_KEEP_BUILD: _, ...env } = process.env;
    try {
      await promisify(execFile)('sh', ['-c', script, packagePath(), RELEASE], { cwd: scratch, env });
      // Another suite may have built it meanwhile.
      if (!existsSync(folder)) renameSync(scratch, folder);
    } finally {
      rmSync(scratch, { recursive: true, force: true });
    }
  }
  return join(folder, 'dist/cli/bin.js');
}
