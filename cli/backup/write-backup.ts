import { createHash } from 'node:crypto';
import { createReadStream, existsSync, lstatSync, readdirSync, realpathSync, statSync } from 'node:fs';
import { chmod, copyFile, mkdir, mkdtemp, rename, rm, stat, writeFile } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import { create } from 'tar';
import { isFileOnEtcd } from '../../fleet/state/index.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { ASIDE } from '../../lib/support/database.ts';
import { flush } from '../../lib/support/flush.ts';
import { packageVersion } from '../../lib/support/package-version.ts';
import { BACKUP_FORMAT, type BackedUpFile, DATA, MANIFEST, type Manifest } from './archive.ts';
import { checkNoRestore, missingStore, RESTORING, STORE } from './data-dir.ts';
import { snapshotStore } from './snapshot-store.ts';

const LEFT_OUT = new Set([
  // The store is copied by `snapshotStore`.
  ...[STORE, `${STORE}-wal`, `${STORE}-shm`],
  // These belong to one run.
  ...['running.json', 'access.json.lock', 'agents', RESTORING],
  // npm makes these again from package.json, for the machine that it is on.
  ...['node_modules', '.npm'],
  'lost+found',
]);

/** Damaged stores that were set aside are left out too: they hold secrets that may since have been removed. */
function isLeftOut(path: string): boolean {
  return LEFT_OUT.has(path) || path.startsWith(STORE + ASIDE);
}

interface Contents {
  files: string[];
  /** What is neither a file nor a folder, such as a socket or a link that leads nowhere. */
  skipped: string[];
}

/** Lists every file not known to be needless, since nodes keep files of their own here. Links are followed. */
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

interface BackupOptions {
  dataDir: string;
  archive: string;
  /** Replace a file of that name. */
  force?: boolean;
  signal?: AbortSignal;
}

type Backup = { manifest: Manifest } & Pick<Contents, 'skipped'>;

/** Only reads the data directory. The archive appears whole or not at all, so an earlier one survives a failure. */
export async function writeBackup(options: BackupOptions): Promise<Backup> {
  const { dataDir, archive, signal } = options;
  let workspace: string | undefined;
  try {
    checkPaths(options);
    // The workspace has mode 700, and is on the archive's own disk so that a rename can finish the job.
    workspace = await mkdtemp(join(dirname(archive), '.edgetide-backup-'));
    const backup = await copyToWorkspace(options, workspace);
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

function checkPaths({ dataDir, archive, force }: BackupOptions): void {
  checkNoRestore(dataDir);
  if (!lstatSync(join(dataDir, STORE), { throwIfNoEntry: false })) throw missingStore(dataDir);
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

/** Copies the files before it takes their checksums, so that none changes between its checksum and the archive. */
async function copyToWorkspace({ dataDir, signal }: BackupOptions, workspace: string): Promise<Backup> {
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
  // The archive keeps this mode, so the files stay private if someone unpacks it with tar.
  await chmod(file, executable ? 0o700 : 0o600);
  const hash = createHash('sha256');
  for await (const chunk of createReadStream(file)) hash.update(chunk);
  return { path, size, sha256: hash.digest('hex'), executable };
}
