import { randomBytes } from 'node:crypto';
import { chmod, copyFile, mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { outputOf } from './command.ts';
import type { DockerHost } from './docker-host.ts';
import { pathOf } from './requirements.ts';

const FILES = {
  '/etc/passwd': 'root:x:0:0:root:/:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n',
  '/etc/group': 'root:x:0:\nnogroup:x:65534:\n',
  '/www/index.html': '<!doctype html>\n<title>Edgetide lab</title>\n<p>Served by nginx.</p>\n',
};
const BIG_BYTES = 5_000_000;

/** Builds an image from this machine's nginx and busybox, and leaves it in the registry only. */
export async function publishNginxImage(builder: DockerHost, registry: string): Promise<string> {
  const image = `${registry}/nginx:1`;
  const root = join(builder.dir, 'nginx-root');
  const archive = `${root}.tar`;
  await assemble(root);
  // The workers run as nobody, who must be able to read everything whatever our umask is.
  await outputOf('tar', ['--create', '--mode=a+rX', '--file', archive, '--directory', root, '.']);

  const changes = ['CMD ["nginx"]', 'EXPOSE 80', 'ENV PATH=/usr/sbin:/bin'];
  await builder.docker('import', ...changes.map((change) => `--change=${change}`), archive, image);
  await builder.docker('push', image);
  await builder.docker('rmi', image);
  await Promise.all([rm(root, { recursive: true }), rm(archive)]);
  return image;
}

async function assemble(root: string): Promise<void> {
  const place = async (path: string): Promise<string> => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  for (const [path, content] of Object.entries(FILES)) await writeFile(await place(path), content);
  // One random block, repeated: it shows a corrupt download, yet compresses so that a pull stays quick.
  await writeFile(await place('/www/big'), Buffer.alloc(BIG_BYTES, randomBytes(1021)));
  await copyFile(join(import.meta.dirname, 'nginx.conf'), await place('/etc/nginx/nginx.conf'));
  for (const path of ['tmp', 'var/lib/nginx', 'var/log/nginx']) await mkdir(join(root, path), { recursive: true });
  await chmod(join(root, 'tmp'), 0o1777);

  await copyFile(pathOf('nginx'), await place('/usr/sbin/nginx'));
  const libraries = (await outputOf('ldd', [pathOf('nginx')])).split(/\s+/).filter((word) => word.startsWith('/'));
  for (const library of libraries) await copyFile(library, await place(library));

  await copyFile(pathOf('busybox'), await place('/bin/busybox'));
  const applets = (await outputOf('busybox', ['--list'])).split('\n').filter((applet) => applet !== 'busybox');
  await Promise.all(applets.map((applet) => symlink('busybox', join(root, 'bin', applet))));
}
