import { chmod, copyFile, mkdir, readFile, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { packagePath } from '../../../lib/support/paths.ts';
import { outputOf } from './command.ts';
import type { DockerHost } from './docker-host.ts';
import { pathOf } from './requirements.ts';

// The lab reaches no registry, so `npm ci` only makes the folder that `productionModules` is mounted on.
const NPM = '#!/bin/sh\n[ "$1" = ci ] && [ -f package-lock.json ] && mkdir node_modules\n';

/** Stands in for the official Node.js image, with this machine's Node.js and busybox. */
export async function importNodeImage(host: DockerHost): Promise<string> {
  const [image, root] = ['lab-node:1', join(host.dir, 'node-root')];
  const place = async (path: string): Promise<string> => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  await copyFile(process.execPath, await place('/usr/local/bin/node'));
  await writeFile(await place('/usr/local/bin/npm'), NPM, { mode: 0o755 });
  const libraries = (await outputOf('ldd', [process.execPath])).split(/\s+/).filter((word) => word.startsWith('/'));
  for (const library of libraries) await copyFile(library, await place(library));
  await copyFile(pathOf('busybox'), await place('/bin/busybox'));
  for (const applet of ['sh', 'mkdir', 'rm', 'ln', 'chmod', 'chown', 'ls']) {
    await symlink('busybox', await place(`/bin/${applet}`));
  }
  await symlink('/bin/busybox', await place('/usr/bin/env'));
  await writeFile(await place('/etc/passwd'), 'root:x:0:0::/root:/bin/sh\nnode:x:1000:1000::/home/node:/bin/sh\n');
  await mkdir(join(root, 'tmp'));
  await chmod(join(root, 'tmp'), 0o1777);

  await outputOf('tar', ['--create', '--mode=a+rX', '--file', `${root}.tar`, '--directory', root, '.']);
  await host.docker('import', '--change=ENV PATH=/usr/local/bin:/bin', `${root}.tar`, image);
  await Promise.all([rm(root, { recursive: true }), rm(`${root}.tar`)]);
  return image;
}

/** A node_modules folder with only the packages that `npm ci --omit=dev` would install at its top. */
export async function productionModules(folder: string): Promise<string> {
  const { packages } = JSON.parse(await readFile(packagePath('package-lock.json'), 'utf8'));
  const paths = Object.keys(packages).filter((path) => {
    const { dev, optional } = packages[path];
    return path.lastIndexOf('node_modules/') === 0 && !dev && !optional;
  });
  // Links are much quicker than copies, where the two folders share a file system.
  const copy = 'cd "$1"; to=$2; shift 2; cp -al --parents "$@" "$to" 2>/dev/null || cp -a --parents "$@" "$to"';
  await outputOf('sh', ['-ec', copy, 'sh', packagePath(), folder, ...paths]);
  return join(folder, 'node_modules');
}
