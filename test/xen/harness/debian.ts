import { mkdir, readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { outputOf, run } from '../../lab/harness/command.ts';
import { requirePrograms } from '../../lab/harness/requirements.ts';
import { cached } from './cache.ts';

const PATIENCE = { timeout: 600_000 };

/**
 * A folder with the files of these packages and of all they depend on, from this machine's apt sources.
 * No package is configured, which saves minutes and starts no service.
 */
export function unpackedPackages(name: string, packages: string[]): Promise<string> {
  return unpacked(name, packages, /\.deb$/);
}

/** A folder with boot/ and lib/modules/ of the kernel that a meta-package stands for. */
export function unpackedKernel(metaPackage: string): Promise<string> {
  return unpacked(metaPackage, [metaPackage], /^linux-image-\d.*\.deb$/);
}

function unpacked(name: string, packages: string[], wanted: RegExp): Promise<string> {
  requirePrograms('apt-get', 'dpkg-deb');
  return cached(name, [...packages, wanted.source], async (dir) => {
    const archives = join(dir, 'archives');
    await download(packages, archives);
    for (const file of await readdir(archives)) {
      if (wanted.test(file)) await outputOf('dpkg-deb', ['--extract', join(archives, file), dir], PATIENCE);
    }
    await rm(archives, { recursive: true });
  });
}

async function download(packages: string[], archives: string): Promise<void> {
  await mkdir(join(archives, 'partial'), { recursive: true });
  const settings = [
    // As if nothing were installed, so that every dependency comes too.
    'Dir::State::status=/dev/null',
    'Dir::Cache::pkgcache=',
    `Dir::Cache::archives=${archives}`,
    'Debug::NoLocking=true',
    'Acquire::Retries=3',
  ];
  const flags = ['-qq', '--download-only', '--no-install-recommends', ...settings.flatMap((each) => ['-o', each])];
  const { code, stderr } = await run('apt-get', ['install', ...flags, ...packages], PATIENCE);
  if (code === 0) return;
  throw new Error(
    `The lab could not download ${packages.join(', ')}. It needs Debian 12 on amd64 and current package lists: ` +
      `run apt-get update.\n${stderr.trim()}`,
  );
}
