import { createHash } from 'node:crypto';
import { mkdir, readFile, rename, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { codeOf, EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { isLoopback } from '../../../lib/support/addresses.ts';
import type { NodeBuild } from './choose.ts';

const DOWNLOAD_LIMIT_MS = 30 * 60_000;

export interface NodeSource {
  /** A folder laid out as nodejs.org/dist is. */
  nodeMirror: string;
  /** Of the archive, in place of the one in the mirror's own list. */
  nodeSha256?: string;
}

export function nodeCacheDir(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'edgetide', 'node-v1');
}

/** The build's archive, checked against its SHA-256 whether it comes from the cache or the mirror. */
export async function fetchNode(
  build: NodeBuild,
  { nodeMirror, nodeSha256 }: NodeSource,
  cacheDir: string,
): Promise<{ archive: Buffer; sha256: string; cached: boolean }> {
  const file = `${build.name}.tar.gz`;
  const path = join(cacheDir, file);
  const [kept, keptSum] = await Promise.all([path, `${path}.sha256`].map((each) => readFile(each).catch(() => null)));
  const wanted = nodeSha256 ?? keptSum?.toString();
  if (kept && sha256Of(kept) === wanted) return { archive: kept, sha256: wanted, cached: true };

  const folder = URL.parse(`${nodeMirror.replace(/\/+$/, '')}/${build.version}/`);
  if (!folder || !/^https?:$/.test(folder.protocol)) {
    throw new EdgetideError('invalid', `The mirror ${nodeMirror} is not an http or https URL.`, 'Check --node-mirror.');
  }
  const sha256 = nodeSha256 ?? (await listedChecksum(folder, file));
  const archive = Buffer.from((await download(new URL(file, folder))).body);
  if (sha256Of(archive) !== sha256) {
    const problem = `${file} from ${folder.host} has the SHA-256 ${sha256Of(archive)}, and should have ${sha256}.`;
    throw new EdgetideError('unavailable', problem, 'It was not used. Try again, or name another --node-mirror.');
  }
  // The cache only saves time, so a full or read-only one is no reason to stop.
  await keep(cacheDir, path, archive, sha256).catch(() => undefined);
  return { archive, sha256, cached: false };
}

function sha256Of(content: Buffer): string {
  return createHash('sha256').update(content).digest('hex');
}

async function listedChecksum(folder: URL, file: string): Promise<string> {
  refuseIfAlterable(folder);
  const { body, from } = await download(new URL('SHASUMS256.txt', folder));
  refuseIfAlterable(from);
  const lines = [
    ...Buffer.from(body)
      .toString()
      .matchAll(/^([0-9a-f]{64}) [ *](\S+)\s*$/gm),
  ];
  const sum = lines.find(([, , name]) => name === file)?.[1];
  if (sum) return sum;
  throw new EdgetideError('unavailable', `${folder.host} lists no ${file}.`, 'Name another --node-mirror.');
}

function refuseIfAlterable({ protocol, hostname, host }: URL): void {
  if (protocol === 'https:' || isLoopback(hostname)) return;
  const problem = `A checksum from ${host} over plain HTTP could be altered on the way.`;
  throw new EdgetideError('invalid', problem, 'Use an https mirror, or give the checksum with --node-sha256.');
}

async function download(url: URL): Promise<{ body: ArrayBuffer; from: URL }> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_LIMIT_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return { body: await response.arrayBuffer(), from: new URL(response.url) };
  } catch (error) {
    const cause = codeOf((error as Error).cause) ?? messageOf(error);
    const remedy = 'Name a mirror with --node-mirror, or install Node.js 22.19 or later on the host.';
    throw new EdgetideError('unavailable', `Cannot download ${url.origin}${url.pathname} (${cause}).`, remedy);
  }
}

async function keep(cacheDir: string, path: string, archive: Buffer, sha256: string): Promise<void> {
  await mkdir(cacheDir, { recursive: true });
  await writeFile(`${path}.${process.pid}`, archive);
  await rename(`${path}.${process.pid}`, path);
  await writeFile(`${path}.sha256`, sha256);
}
