import { createHash } from 'node:crypto';
import { createReadStream, existsSync, lstatSync, realpathSync } from 'node:fs';
import { chmod, copyFile, mkdir, mkdtemp, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { create } from 'tar';
import { isFileOnEtcd } from '../../fleet/state/index.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { flush } from '../../lib/support/flush.ts';
import { packageVersion } from '../../lib/support/package-version.ts';
import { contentsOf } from './contents.ts';
import { BACKUP_FORMAT, type BackedUpFile, DATA, MANIFEST, type Manifest, STORE } from './manifest.ts';
import { checkNoRestore } from './restoring.ts';
import { snapshotStore } from './snapshot-store.ts';

export interface BackupOptions {
  dataDir: string;
  archive: string;
  /** Replace a file of that name. */
  force?: boolean;
  signal?: AbortSignal;
}

export interface Backup {
  manifest: Manifest;
  skipped: string[];
}

/** Only reads the data directory. The archive appears whole or not at all, so an earlier one survives a failure. */
export async function writeBackup(options: BackupOptions): Promise<Backup> {
  const { dataDir, archive, signal } = options;
  let workspace: string | undefined;
  try {
    checkPlaces(options);
    // Mode 700, and on the archive's own disk, so that a rename can finish the job.
    workspace = await mkdtemp(join(dirname(archive), '.edgetide-backup-'));
    const backup = await gather(options, workspace);
    const draft = join(workspace, 'draft');
    const members = [MANIFEST, ...backup.manifest.files.map(({ path }) => `${DATA}/${path}`)];
    await create({ file: draft, cwd: workspace, gzip: true, portable: true, strict: true, mode: 0o600 }, members);
    flush(draft);
    signal?.throwIfAborted();
    await rename(draft, archive);
    flush(dirname(archive));
    return backup;
  } catch (error) {
    if (error instanceof EdgetideError) throw error;
    const remedy = 'Check that you may read the one and write the other, and that there is room for twice the data.';
    throw new EdgetideError('unavailable', `Cannot back ${dataDir} up to ${archive}: ${messageOf(error)}.`, remedy);
  } finally {
    if (workspace) await rm(workspace, { recursive: true, force: true });
  }
}

function checkPlaces({ dataDir, archive, force }: BackupOptions): void {
  checkNoRestore(dataDir);
  if (!lstatSync(join(dataDir, STORE), { throwIfNoEntry: false })) {
    const remedy = 'Give the orchestrator’s data directory with --data-dir.';
    throw new EdgetideError('not-found', `There is no ${STORE} in ${dataDir}.`, remedy);
  }
  if (!existsSync(dirname(archive))) {
    throw new EdgetideError('not-found', `There is no folder ${dirname(archive)}.`, 'Make it, or name another.');
  }
  if ((realpathSync(dirname(archive)) + sep).startsWith(realpathSync(dataDir) + sep)) {
    const problem = `${archive} is inside the data directory, and would be lost with it.`;
    throw new EdgetideError('invalid', problem, 'Name a file elsewhere.');
  }
  const existing = lstatSync(archive, { throwIfNoEntry: false });
  if (existing?.isFile() === false) throw new EdgetideError('invalid', `${archive} is not a plain file.`, 'Name one.');
  if (existing && !force) throw new EdgetideError('conflict', `${archive} exists.`, 'Add --force to replace it.');
}

/** Copies first, so that no file changes between its checksum and the archive. */
async function gather({ dataDir, signal }: BackupOptions, workspace: string): Promise<Backup> {
  const created = new Date().toISOString();
  const copies = join(workspace, DATA);
  await mkdir(copies);
  // SQLite keeps its log beside the real file.
  const store = snapshotStore(realpathSync(join(dataDir, STORE)), join(copies, STORE));
  const onEtcd = isFileOnEtcd(join(copies, STORE)) || undefined;
  const { files: paths, skipped } = contentsOf(dataDir);
  for (const path of paths) {
    signal?.throwIfAborted();
    await mkdir(dirname(join(copies, path)), { recursive: true });
    await copyFile(join(dataDir, path), join(copies, path));
  }
  const files: BackedUpFile[] = [];
  for (const path of [STORE, ...paths]) files.push(await describe(copies, path));
  const manifest: Manifest = { format: BACKUP_FORMAT, edgetide: packageVersion(), created, store, onEtcd, files };
  await writeFile(join(workspace, MANIFEST), JSON.stringify(manifest, undefined, 2));
  return { manifest, skipped };
}

async function describe(folder: string, path: string): Promise<BackedUpFile> {
  const file = join(folder, path);
  const { size, mode } = await stat(file);
  const executable = (mode & 0o100) !== 0;
  // For whoever unpacks the archive with tar.
  await chmod(file, executable ? 0o700 : 0o600);
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return { path, size, sha256: hash.digest('hex'), executable };
}
