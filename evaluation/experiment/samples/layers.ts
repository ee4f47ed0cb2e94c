import { execFile } from 'node:child_process';
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { join, posix } from 'node:path';
import { promisify } from 'node:util';
import { gzip } from 'node:zlib';
import { Header, Pax } from 'tar';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { digestOf } from '../../../repository/digest.ts';
import type { Layer } from '../../../repository/push.ts';

/** A file or, if it has no bytes, a folder. */
interface LayerEntry {
  /** An absolute path. */
  path: string;
  bytes?: Buffer;
  mode?: number;
}

const BLOCK = 512;
/** The date is fixed, but is not 0, which some programs take for "unknown". */
const MODIFIED = new Date('2000-01-01T00:00:00Z');

/** Packs reproducibly: the same entries give the same bytes, in any order, for any user and at any time. */
export async function packLayer(entries: LayerEntry[], { compress }: { compress: boolean }): Promise<Layer> {
  const byPath = new Map(entries.map((entry) => [entry.path, entry]));
  // A Map's iterator also visits the folders that this loop adds.
  for (const path of byPath.keys()) {
    const parent = posix.dirname(path);
    if (parent !== '/' && !byPath.has(parent)) byPath.set(parent, { path: parent });
  }
  const sorted = [...byPath.values()].sort((a, b) => (a.path < b.path ? -1 : 1));
  const archive = Buffer.concat([...sorted.flatMap(blocksOf), Buffer.alloc(2 * BLOCK)]);
  return { gzipped: await promisify(gzip)(archive, { level: compress ? 6 : 0 }), diffId: digestOf(archive) };
}

function blocksOf({ path, bytes, mode = bytes ? 0o644 : 0o755 }: LayerEntry): Buffer[] {
  const fields = { path: path.slice(1), mode, uid: 0, gid: 0, size: bytes?.length ?? 0, mtime: MODIFIED };
  const header = Buffer.alloc(BLOCK);
  const needsPax = new Header({ ...fields, type: bytes ? 'File' : 'Directory' }).encode(header);
  const body = bytes ? [bytes, Buffer.alloc((BLOCK - (bytes.length % BLOCK)) % BLOCK)] : [];
  return [...(needsPax ? [new Pax(fields).encode()] : []), header, ...body];
}

/** The files and the command of a sample image, without the content that it serves. */
interface BaseImage {
  entries: LayerEntry[];
  command: string[];
  env: string[];
}

/** What files/list-modules.py prints. */
type PythonModules = { program: string; sites: string[]; files: { path: string; bytecode: string | null }[] };

const OWN_FILES = join(import.meta.dirname, 'files');
const EXECUTABLE = 0o755;

const SYSTEM: LayerEntry[] = [
  { path: '/etc/passwd', bytes: Buffer.from('root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n') },
  { path: '/etc/group', bytes: Buffer.from('root:x:0:\nnogroup:x:65534:\n') },
  { path: '/tmp', mode: 0o1777 },
];

export async function nginxBase(nginx = '/usr/sbin/nginx'): Promise<BaseImage> {
  if (!existsSync(nginx)) throw missing('nginx', nginx, 'nginx-light');
  const entries = await Promise.all([
    copy(nginx, '/usr/sbin/nginx', EXECUTABLE),
    copy('/bin/sh', '/bin/sh', EXECUTABLE),
    copy(join(OWN_FILES, 'nginx.conf'), '/etc/nginx/nginx.conf'),
    copy(join(OWN_FILES, 'start-nginx.sh'), '/start-nginx.sh'),
  ]);
  entries.push(...SYSTEM, { path: '/var/lib/nginx' }, ...(await librariesOf([nginx, '/bin/sh'])));
  return { entries, command: ['/bin/sh', '/start-nginx.sh'], env: [] };
}

/** Uses the system's Python, because one that comes earlier on the PATH does not see the system's packages. */
export async function flaskBase(python = '/usr/bin/python3'): Promise<BaseImage> {
  if (!existsSync(python)) throw missing('flask', python, 'python3-flask');
  const listing = await outputOf(python, ['-I', '-S', '-B', join(OWN_FILES, 'list-modules.py')]).catch((error) => {
    throw /No module named '(flask|werkzeug)'/.test(messageOf(error))
      ? missing('flask', `Flask for ${python}`, 'python3-flask')
      : error;
  });
  const { program, sites, files } = JSON.parse(listing) as PythonModules;
  const entries = await Promise.all([copy(program, program, EXECUTABLE), copy(join(OWN_FILES, 'app.py'), '/app.py')]);
  for (const { path, bytecode } of files) entries.push(await (bytecode ? compiled(path, bytecode) : copy(path, path)));
  const extensions = files.map(({ path }) => path).filter((path) => path.endsWith('.so'));
  entries.push(...SYSTEM, ...(await librariesOf([program, ...extensions])));
  return { entries, command: [program, '-S', '-B', '/app.py'], env: [`PYTHONPATH=${sites.join(':')}`] };
}

async function copy(source: string, path: string, mode?: number): Promise<LayerEntry> {
  return { path, bytes: await readFile(source), mode };
}

/** Puts bytecode in its source's place. Python loads it there unchecked, so the date in bytes 8 to 11 can be zeroed. */
async function compiled(source: string, bytecode: string): Promise<LayerEntry> {
  return { path: `${source}c`, bytes: (await readFile(bytecode)).fill(0, 8, 12) };
}

async function librariesOf(programs: string[]): Promise<LayerEntry[]> {
  const listing = await outputOf('ldd', programs);
  const paths = new Set(listing.match(/\/\S+(?= \(0x)/g));
  return Promise.all([...paths].map((path) => copy(path, path, EXECUTABLE)));
}

async function outputOf(program: string, args: string[]): Promise<string> {
  try {
    return (await promisify(execFile)(program, args, { timeout: 60_000, maxBuffer: 2 ** 24 })).stdout;
  } catch (error) {
    const cause = messageOf(error).trim().split('\n').at(-1);
    const remedy = 'Build the images on Debian or Ubuntu, with nginx-light and python3-flask installed.';
    throw new EdgetideError('unavailable', `${program} failed while listing an image’s files: ${cause}.`, remedy);
  }
}

function missing(sample: string, what: string, debianPackage: string): EdgetideError {
  const problem = `The ${sample} image is made from ${what}, which this machine does not have.`;
  return new EdgetideError('not-found', problem, `On Debian or Ubuntu, run \`apt-get install ${debianPackage}\`.`);
}
