import { chownSync, existsSync, mkdirSync, readdirSync, renameSync, rmdirSync, rmSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { markRestored, Store } from '../../fleet/state/index.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { flush } from '../../lib/support/flush.ts';
import { type Manifest, unpack } from './archive.ts';
import { checkNoRestore, RESTORING } from './data-dir.ts';

interface RestoreOptions {
  archive: string;
  dataDir: string;
  signal?: AbortSignal;
}

/** Fills an empty or new data directory. After a failure it is empty or absent, as it was. */
export async function restoreBackup({ archive, dataDir, signal }: RestoreOptions): Promise<Manifest> {
  const workspace = join(dataDir, RESTORING);
  const undo: (() => void)[] = [];
  const removing = (path: string) => (): void => rmSync(path, { recursive: true, force: true });
  try {
    if (!existsSync(archive)) throw new EdgetideError('not-found', `There is no file ${archive}.`, 'Check its name.');
    if (mkdirSync(dataDir, { recursive: true, mode: 0o700 })) undo.push(() => rmdirSync(dataDir));
    checkNoRestore(dataDir);
    checkEmpty(dataDir);
    mkdirSync(workspace, { mode: 0o700 });
    undo.push(removing(workspace));
    const manifest = await unpack(archive, workspace, signal);
    markStore(workspace, manifest);
    // An orchestrator may have been starting just as this began.
    checkEmpty(dataDir);
    giveToOwnerOf(dataDir, workspace);
    for (const name of readdirSync(workspace)) {
      renameSync(join(workspace, name), join(dataDir, name));
      undo.push(removing(join(dataDir, name)));
    }
    rmdirSync(workspace);
    flush(dataDir);
    return manifest;
  } catch (error) {
    for (const step of undo.reverse()) attempt(step);
    if (error instanceof EdgetideError) throw error;
    const remedy = 'Check that you may read the one and write the other, and the free space.';
    throw new EdgetideError('unavailable', `Cannot restore ${archive} to ${dataDir}: ${messageOf(error)}.`, remedy);
  }
}

/** Marks the store as restored, so that it takes no agent from a live orchestrator and removes no unknown instance. */
function markStore(folder: string, { created }: Manifest): void {
  const store = new Store(folder);
  try {
    markRestored(store, created);
  } finally {
    store.close();
  }
}

function checkEmpty(dataDir: string): void {
  // A new file system comes with lost+found.
  const names = readdirSync(dataDir).filter((name) => name !== RESTORING && name !== 'lost+found');
  if (names.length === 0) return;
  const remedy = 'move the directory aside, or give an empty one with --data-dir.';
  throw names.includes('running.json')
    ? new EdgetideError('conflict', `An orchestrator runs in ${dataDir}, or was killed there.`, `Stop it and ${remedy}`)
    : new EdgetideError('conflict', `${dataDir} is not empty.`, `A restore replaces nothing, so ${remedy}`);
}

/** Under sudo, gives the files to the account that owns the directory. */
function giveToOwnerOf(dataDir: string, workspace: string): void {
  const { uid, gid } = statSync(dataDir);
  if (process.getuid?.() !== 0 || uid === 0) return;
  for (const path of readdirSync(workspace, { recursive: true, encoding: 'utf8' })) {
    chownSync(join(workspace, path), uid, gid);
  }
}

function attempt(step: () => void): void {
  try {
    step();
  } catch {
    // The first failure is the one to report.
  }
}
