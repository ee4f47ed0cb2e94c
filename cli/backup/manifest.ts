import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import { parseOrNothing } from '../../lib/support/parse-json.ts';

/** A backup is a gzipped tar file: this manifest first, then each file that it lists, under `data/`. */
export const MANIFEST = 'edgetide-backup.json';
export const DATA = 'data';
export const BACKUP_FORMAT = 1;
export const STORE = 'fleet.db';

const fileSchema = z.object({
  /** From the data directory, with forward slashes. */
  path: z.string(),
  size: z.int().nonnegative(),
  sha256: z.string(),
  executable: z.boolean(),
});
export type BackedUpFile = z.output<typeof fileSchema>;

const manifestSchema = z.object({
  format: z.literal(BACKUP_FORMAT),
  /** The version that made it. */
  edgetide: z.string(),
  created: z.iso.datetime(),
  /** The format of fleet.db. */
  store: z.int().nonnegative(),
  /** Set if the store was only a copy of what etcd held. */
  onEtcd: z.literal(true).optional(),
  files: z.array(fileSchema),
});
export type Manifest = z.output<typeof manifestSchema>;

export function foreign(archive: string): EdgetideError {
  const remedy = 'Name a file that `edgetide backup` made.';
  return new EdgetideError('invalid', `${archive} is not an Edgetide backup.`, remedy);
}

export function damaged(archive: string, detail: string): EdgetideError {
  const problem = `${archive} is cut short or damaged: ${detail}.`;
  return new EdgetideError('invalid', problem, 'Copy it again, or use another backup.');
}

/** `newestStore` is the newest format of fleet.db that this Edgetide opens. */
export function parseManifest(text: string, archive: string, newestStore: number): Manifest {
  const json = parseOrNothing(text) as { format?: unknown } | null | undefined;
  const refuseNewer = (what: string, found: unknown, newest: number): void => {
    if (typeof found !== 'number' || found <= newest) return;
    const problem = `${what} has format ${found}, and this Edgetide reads up to ${newest}.`;
    throw new EdgetideError('conflict', problem, 'Upgrade Edgetide.');
  };
  refuseNewer(archive, json?.format, BACKUP_FORMAT);
  const manifest = manifestSchema.safeParse(json).data;
  if (!manifest) throw damaged(archive, 'its list of files cannot be read');
  refuseNewer(`The store in ${archive}`, manifest.store, newestStore);
  const stray = manifest.files.find(({ path }) => !staysInside(path));
  if (stray) throw damaged(archive, `${quote(stray.path)} is not a path inside the data directory`);
  if (!manifest.files.some(({ path }) => path === STORE)) throw damaged(archive, 'it has no store');
  return manifest;
}

function staysInside(path: string): boolean {
  return !path.includes('\0') && path.split(/[/\\]/).every((part) => !['', '.', '..'].includes(part));
}
