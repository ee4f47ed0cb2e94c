import { readdirSync, realpathSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { ASIDE } from '../../lib/support/database.ts';
import { STORE } from './manifest.ts';
import { RESTORING } from './restoring.ts';

const LEFT_OUT = new Set([
  // The store is copied in a way of its own.
  ...[STORE, `${STORE}-wal`, `${STORE}-shm`],
  // These belong to one run.
  ...['running.json', 'access.json.lock', 'agents', RESTORING],
  // npm makes these again from package.json, for the machine that it is on.
  ...['node_modules', '.npm'],
  'lost+found',
]);

/** Damaged stores that were set aside hold secrets that may since have been removed. */
function isLeftOut(path: string): boolean {
  return LEFT_OUT.has(path) || path.startsWith(STORE + ASIDE);
}

export interface Contents {
  files: string[];
  /** What is neither a file nor a folder, such as a socket or a link that leads nowhere. */
  skipped: string[];
}

/** Everything that is not known to be needless, since nodes keep files of their own here. Links are followed. */
export function contentsOf(dataDir: string): Contents {
  const contents: Contents = { files: [], skipped: [] };
  const visit = (path: string, ancestors: string[]): void => {
    const stats = statSync(join(dataDir, path), { throwIfNoEntry: false });
    const folder = stats?.isDirectory() ? realpathSync(join(dataDir, path)) : undefined;
    if (stats?.isFile()) contents.files.push(path);
    else if (!folder || ancestors.includes(folder)) contents.skipped.push(path);
    else {
      const paths = readdirSync(folder).map((name) => (path ? `${path}/${name}` : name));
      for (const inner of paths.sort()) if (!isLeftOut(inner)) visit(inner, [...ancestors, folder]);
    }
  };
  visit('', []);
  return contents;
}
