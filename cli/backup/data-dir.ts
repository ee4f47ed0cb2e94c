import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { EdgetideError } from '../../lib/model/errors.ts';

export const STORE = 'fleet.db';

/** Where a restore unpacks. It is inside the data directory, which may be a mount point, and is removed last. */
export const RESTORING = '.restoring';

export function checkNoRestore(dataDir: string): void {
  if (!existsSync(join(dataDir, RESTORING))) return;
  const remedy = 'Wait for it. If it was killed, empty the directory, hidden files too, and restore again.';
  throw new EdgetideError('conflict', `A restore into ${dataDir} has not finished.`, remedy);
}

export function missingStore(dataDir: string, note = ''): EdgetideError {
  const remedy = `Give the orchestrator’s data directory with --data-dir.${note}`;
  return new EdgetideError('not-found', `There is no ${STORE} in ${dataDir}.`, remedy);
}
