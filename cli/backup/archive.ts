import { createHash } from 'node:crypto';
import { appendFileSync, createReadStream, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { createGunzip } from 'node:zlib';
import { Parser, type ReadEntry } from 'tar';
import { z } from 'zod';
import { MIGRATIONS } from '../../fleet/state/index.ts';
import { codeOf, EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import { flush } from '../../lib/support/flush.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';
import { STORE } from './data-dir.ts';

/** A backup is a gzipped tar file: this manifest first, then each file that it lists, under `data/`. */
export const MANIFEST = 'edgetide-backup.json';
export const DATA = 'data';
export const BACKUP_FORMAT = 1;

const fileSchema = z.object({
  /** Relative to the data directory, with forward slashes. */
  path: z.string(),
  size: z.int().nonnegative(),
  sha256: z.string(),
  executable: z.boolean(),
});
export type BackedUpFile = z.output<typeof fileSchema>;

const manifestSchema = z.object({
  format: z.literal(BACKUP_FORMAT),
  /** The version of Edgetide that made the backup. */
  edgetide: z.string(),
  created: z.iso.datetime(),
  /** The format of fleet.db. */
  store: z.int().nonnegative(),
  /** Set if the store was only a copy of what etcd held. */
  onEtcd: z.literal(true).optional(),
  files: z.array(fileSchema),
});
export type Manifest = z.output<typeof manifestSchema>;

function notABackup(archive: string): EdgetideError {
  const remedy = 'Name a file that `edgetide backup` made.';
  return new EdgetideError('invalid', `${archive} is not an Edgetide backup.`, remedy);
}

function damaged(archive: string, detail: string): EdgetideError {
  const problem = `${archive} is cut short or damaged: ${detail}.`;
  return new EdgetideError('invalid', problem, 'Copy it again, or use another backup.');
}

function parseManifest(text: string, archive: string): Manifest {
  const json = parseOrNothing(text) as { format?: unknown } | null | undefined;
  const refuseNewer = (what: string, found: unknown, newest: number): void => {
    if (typeof found !== 'number' || found <= newest) return;
    const problem = `${what} has format ${found}, and this Edgetide reads up to ${newest}.`;
    throw new EdgetideError('conflict', problem, 'Upgrade Edgetide.');
  };
  refuseNewer(archive, json?.format, BACKUP_FORMAT);
  const manifest = manifestSchema.safeParse(json).data;
  if (!manifest) throw damaged(archive, 'its list of files cannot be read');
  refuseNewer(`The store in ${archive}`, manifest.store, MIGRATIONS.length);
  const stray = manifest.files.find(({ path }) => !staysInside(path));
  if (stray) throw damaged(archive, `${quote(stray.path)} is not a path inside the data directory`);
  if (!manifest.files.some(({ path }) => path === STORE)) throw damaged(archive, 'it has no store');
  return manifest;
}

function staysInside(path: string): boolean {
  return !path.includes('\0') && path.split(/[/\\]/).every((part) => !['', '.', '..'].includes(part));
}

const LARGEST_MANIFEST = 64 * 2 ** 20;

/** Writes only plain files that the manifest lists, so no entry can be a link or lead out of `folder`. */
export async function unpack(archive: string, folder: string, signal?: AbortSignal): Promise<Manifest> {
  let manifest: Manifest | undefined;
  let hasManifest = false;
  const expected = new Map<string, BackedUpFile>();

  function readManifest(entry: ReadEntry): void {
    if (entry.path !== MANIFEST || entry.size > LARGEST_MANIFEST) throw notABackup(archive);
    hasManifest = true;
    const chunks: Buffer[] = [];
    entry.on('end', () => {
      manifest = parseManifest(Buffer.concat(chunks).toString(), archive);
      for (const file of manifest.files) expected.set(`${DATA}/${file.path}`, file);
    });
    entry.on('data', (chunk) => chunks.push(chunk));
  }

  function readFile(entry: ReadEntry): void {
    const file = expected.get(entry.path);
    if (entry.type !== 'File' || entry.size !== file?.size)
      throw damaged(archive, `${quote(entry.path)} is not as listed`);
    const [target, hash] = [join(folder, file.path), createHash('sha256')];
    mkdirSync(dirname(target), { recursive: true, mode: 0o700 });
    writeFileSync(target, '', { flag: 'wx', mode: file.executable ? 0o700 : 0o600 });
    entry.on('end', () => {
      if (hash.digest('hex') !== file.sha256) throw damaged(archive, `${quote(file.path)} fails its checksum`);
      flush(target);
      expected.delete(entry.path);
    });
    entry.on('data', (chunk) => {
      hash.update(chunk);
      appendFileSync(target, chunk);
    });
  }

  // The parser calls these from within write(), so whatever they throw comes out of the loop below.
  const parser = new Parser({ strict: true, onReadEntry: (entry) => (manifest ? readFile : readManifest)(entry) });
  try {
    // A failure of either stream shows in the loop.
    const chunks = pipeline(createReadStream(archive, { signal }), createGunzip(), () => undefined);
    for await (const chunk of chunks) parser.write(chunk);
    parser.end();
  } catch (error) {
    const code = codeOf(error) ?? '';
    if (!/^(Z|TAR)_/.test(code)) throw error;
    throw hasManifest || code === 'Z_BUF_ERROR' ? damaged(archive, messageOf(error)) : notABackup(archive);
  }
  if (!manifest) throw notABackup(archive);
  const [missing] = expected.values();
  if (missing) throw damaged(archive, `${quote(missing.path)} is missing`);
  return manifest;
}
