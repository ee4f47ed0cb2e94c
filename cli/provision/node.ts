import { hash } from 'node:crypto';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { codeOf, EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { replaceFile } from '../../lib/support/replace-file.ts';
import { INSTALL_DIR } from './layout.ts';
import type { Operator } from './operator.ts';
import { type Shell, sh } from './ssh/shell.ts';
import type { Survey } from './survey.ts';

interface NodeBuild {
  version: string;
  /** The name of the archive and of its top folder, such as node-v24.21.0-linux-x64. */
  name: string;
}

const NODE_VERSION = 'v24.21.0';
// Node.js 24 has no build for 32-bit ARM.
const LAST_FOR_ARMV7 = 'v22.23.3';

export function isRecentNode(version: string): boolean {
  const [, major, minor] = (/^v(\d+)\.(\d+)\./.exec(version) ?? []).map(Number);
  return Number(major) > 22 || (major === 22 && Number(minor) >= 19);
}

/** Returns the official build for the host, and throws if there is none. */
export function nodeBuildFor({ machine, bits, musl }: Pick<Survey, 'machine' | 'bits' | 'musl'>): NodeBuild {
  if (musl) throw noOfficialBuild('its C library, musl', ' (on Alpine: `apk add nodejs`)');
  const build = (version: string, cpu: string): NodeBuild => ({ version, name: `node-${version}-linux-${cpu}` });
  const isArm64 = machine === 'aarch64' || machine === 'arm64';
  // Raspberry Pi OS runs 32-bit programs on a 64-bit kernel.
  if (/^armv[78]l$/.test(machine) || (isArm64 && bits === '32')) return build(LAST_FOR_ARMV7, 'armv7l');
  if (isArm64) return build(NODE_VERSION, 'arm64');
  if (machine === 'x86_64' && bits !== '32') return build(NODE_VERSION, 'x64');
  throw noOfficialBuild(`${bits === '32' ? '32-bit ' : ''}${machine}`, ', in /usr/local/bin or /usr/bin');
}

function noOfficialBuild(platform: string, how: string): EdgetideError {
  const problem = `The host has no Node.js 22.19 or later, and there is no official build for ${platform}.`;
  return new EdgetideError('unavailable', problem, `Install one there${how}, and run \`edgetide host add\` again.`);
}

/** Returns the path of a recent enough Node.js on the host: the host's own, or one installed for the agent. */
export async function ensureNode(root: Shell, survey: Survey, source: NodeSource, operator: Operator): Promise<string> {
  const tell = (detail: string): void => operator.tell({ step: 'node', status: 'ok', detail });
  const pathIfRecent = async (program: string): Promise<string | undefined> => {
    const [path, version = ''] = (await root.attempt(sh`command -v ${program}; ${program} -v`)).stdout.split('\n');
    if (!isRecentNode(version)) return undefined;
    tell(`${version} at ${path}`);
    return path;
  };
  const own = await pathIfRecent('node');
  if (own) return own;
  const build = nodeBuildFor(survey);
  const folder = `${INSTALL_DIR}/node/${build.name}`;
  const earlier = await pathIfRecent(`${folder}/bin/node`);
  if (earlier) return earlier;

  // On a slow line, the download and the upload take minutes.
  tell(`the host has none of 22.19 or later, so it gets ${build.version}`);
  const { archive, sha256, cached } = await fetchNode(build, source, nodeCacheDir());
  tell(`${build.name} ${cached ? 'is in the cache' : 'is downloaded'}, with SHA-256 ${sha256}`);
  const scratch = `${INSTALL_DIR}/node/incoming`;
  await root.run('make room for Node.js', sh`rm -rf ${scratch} ${folder}; mkdir -p ${scratch}`);
  await root.upload(`${scratch}/node.tar.gz`, archive);
  // Node.js is run before it is moved into place, since only that shows a C library that is too old.
  await root.run(
    'install Node.js',
    sh`cd ${scratch}; trap 'rm -rf "$PWD"' EXIT
    tar -xzof node.tar.gz ${build.name}/bin/node
    ${build.name}/bin/node -v
    mv ${build.name} ${folder}`,
  );
  tell(`${build.version} is installed in ${folder}`);
  return `${folder}/bin/node`;
}

const DOWNLOAD_LIMIT_MS = 30 * 60_000;

export interface NodeSource {
  /** A folder laid out as nodejs.org/dist is. */
  nodeMirror: string;
  /** The archive's checksum, to use instead of the one that the mirror lists. */
  nodeSha256?: string;
}

function nodeCacheDir(): string {
  return join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'edgetide', 'node-v1');
}

/** Returns the build's archive from the cache or the mirror, checked against its SHA-256 in either case. */
export async function fetchNode(
  build: NodeBuild,
  { nodeMirror, nodeSha256 }: NodeSource,
  cacheDir: string,
): Promise<{ archive: Buffer; sha256: string; cached: boolean }> {
  const file = `${build.name}.tar.gz`;
  const path = join(cacheDir, file);
  const [kept, keptSum] = await Promise.all([path, `${path}.sha256`].map((each) => readFile(each).catch(() => null)));
  const wanted = nodeSha256 ?? keptSum?.toString();
  if (kept && hash('sha256', kept) === wanted) return { archive: kept, sha256: wanted, cached: true };

  const folder = URL.parse(`${nodeMirror.replace(/\/+$/, '')}/${build.version}/`);
  if (!folder || !/^https?:$/.test(folder.protocol)) {
    throw new EdgetideError('invalid', `The mirror ${nodeMirror} is not an http or https URL.`, 'Check --node-mirror.');
  }
  const sha256 = nodeSha256 ?? (await listedChecksum(folder, file));
  const archive = (await download(new URL(file, folder))).body;
  if (hash('sha256', archive) !== sha256) {
    const problem = `${file} from ${folder.host} has the SHA-256 ${hash('sha256', archive)}, and should have ${sha256}.`;
    throw new EdgetideError('unavailable', problem, 'It was not used. Try again, or name another --node-mirror.');
  }
  // The cache only saves time, so a full or read-only one is no reason to stop.
  await storeInCache(cacheDir, path, archive, sha256).catch(() => undefined);
  return { archive, sha256, cached: false };
}

async function listedChecksum(folder: URL, file: string): Promise<string> {
  refusePlainHttp(folder);
  const { body, from } = await download(new URL('SHASUMS256.txt', folder));
  refusePlainHttp(from);
  const lines = [...body.toString().matchAll(/^([0-9a-f]{64}) [ *](\S+)\s*$/gm)];
  const sum = lines.find(([, , name]) => name === file)?.[1];
  if (sum) return sum;
  throw new EdgetideError('unavailable', `${folder.host} lists no ${file}.`, 'Name another --node-mirror.');
}

function refusePlainHttp({ protocol, hostname, host }: URL): void {
  if (protocol === 'https:' || isLoopback(hostname)) return;
  const problem = `A checksum from ${host} over plain HTTP could be altered on the way.`;
  throw new EdgetideError('invalid', problem, 'Use an https mirror, or give the checksum with --node-sha256.');
}

async function download(url: URL): Promise<{ body: Buffer; from: URL }> {
  try {
    const response = await fetch(url, { signal: AbortSignal.timeout(DOWNLOAD_LIMIT_MS) });
    if (!response.ok) throw new Error(`status ${response.status}`);
    return { body: Buffer.from(await response.arrayBuffer()), from: new URL(response.url) };
  } catch (error) {
    const cause = codeOf((error as Error).cause) ?? messageOf(error);
    const remedy = 'Name a mirror with --node-mirror, or install Node.js 22.19 or later on the host.';
    throw new EdgetideError('unavailable', `Cannot download ${url.origin}${url.pathname} (${cause}).`, remedy);
  }
}

async function storeInCache(cacheDir: string, path: string, archive: Buffer, sha256: string): Promise<void> {
  await mkdir(cacheDir, { recursive: true });
  await replaceFile(path, archive);
  await writeFile(`${path}.sha256`, sha256);
}
