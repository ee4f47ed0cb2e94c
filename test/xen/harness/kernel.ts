import { copyFile, glob, mkdir, readdir, readFile, writeFile } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { outputOf } from '../../lab/harness/command.ts';
import { unpackedKernel } from './debian.ts';

export interface Kernel {
  /** The compressed image, as Debian ships it. */
  image: string;
  /** Copies modules, with those they need, to /modules under `root`. /modules/<list> names them in loading order. */
  addModules(root: string, list: string, names: string[]): Promise<void>;
}

export async function debianKernel(metaPackage: string): Promise<Kernel> {
  const dir = await unpackedKernel(metaPackage);
  const [version] = await readdir(join(dir, 'lib/modules'));
  const paths = await Array.fromAsync(glob(join(dir, 'lib/modules/**/*.ko')));
  const modules = new Map(paths.map((path) => [moduleName(path), path]));

  async function withDependencies(name: string): Promise<string[]> {
    const path = modules.get(moduleName(name));
    if (!path) throw new Error(`Linux ${version} has no module ${name}.`);
    const needs = /\0depends=([^\0]+)/.exec(await readFile(path, 'latin1'))?.[1]?.split(',') ?? [];
    return [...(await Promise.all(needs.map(withDependencies))).flat(), path];
  }

  return {
    image: join(dir, `boot/vmlinuz-${version}`),
    async addModules(root, list, names) {
      const ordered = [...new Set((await Promise.all(names.map(withDependencies))).flat())];
      await mkdir(join(root, 'modules'), { recursive: true });
      for (const path of ordered) await copyFile(path, join(root, 'modules', basename(path)));
      await writeFile(join(root, 'modules', list), ordered.map((path) => `/modules/${basename(path)}\n`).join(''));
    },
  };
}

/** Not compressed, because an emulated processor is slow to undo that. */
export async function packInitramfs(root: string, target: string): Promise<void> {
  await outputOf('sh', ['-ec', 'cd "$0"; busybox find . | busybox cpio -o -H newc >"$1"', root, target]);
}

function moduleName(path: string): string {
  return basename(path, '.ko').replaceAll('-', '_');
}
