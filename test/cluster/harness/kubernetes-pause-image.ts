import { dirname, join } from 'node:path';
import { outputOf } from '../../lab/harness/command.ts';
import type { DockerHost } from '../../lab/harness/lab.ts';
import { pathOf } from '../../lab/harness/requirements.ts';

/** The image whose one process holds a Pod's namespaces: this machine's busybox, asleep. */
export async function publishPauseImage(builder: DockerHost, registry: string): Promise<string> {
  const image = `${registry}/pause:1`;
  const archive = join(builder.dir, 'pause.tar');
  const contents = ['--dereference', '--directory', dirname(pathOf('busybox')), 'busybox'];
  await outputOf('tar', ['--create', '--file', archive, ...contents]);
  await builder.docker('import', '--change=ENTRYPOINT ["/busybox", "sleep", "365d"]', archive, image);
  await builder.docker('push', image);
  await builder.docker('rmi', image);
  return image;
}
