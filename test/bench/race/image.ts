import { join } from 'node:path';
import { outputOf } from '../../lab/harness/command.ts';
import type { DockerHost } from '../../lab/harness/lab.ts';
import { pathOf } from '../../lab/harness/requirements.ts';

export const PROGRAM: string = join(import.meta.dirname, 'program.pl');
export const PORT = 80;
const LIST_MODULES = [
  ...['-Mstrict', '-MSocket', '-MTime::HiRes=time', '-le'],
  'print for values %INC, @DynaLoader::dl_shared_objects',
];

/** Builds an image of the program and this machine's Perl, and leaves it in the registry only. */
export async function publishProgram(builder: DockerHost, registry: string): Promise<string> {
  const [image, archive, perl] = [`${registry}/one-at-a-time:1`, join(builder.dir, 'program.tar'), pathOf('perl')];
  const modules = (await outputOf(perl, LIST_MODULES)).split('\n');
  const linked = await outputOf('ldd', [perl]);
  const files = [perl, PROGRAM, ...modules, ...linked.split(/\s+/).filter((word) => word.startsWith('/'))];
  await outputOf('tar', ['--create', '--dereference', '--mode=a+rX', '--file', archive, ...files]);
  const command = JSON.stringify([perl, PROGRAM, '0.0.0.0', String(PORT)]);
  await builder.docker('import', `--change=CMD ${command}`, archive, image);
  await builder.docker('push', image);
  await builder.docker('rmi', image);
  return image;
}
