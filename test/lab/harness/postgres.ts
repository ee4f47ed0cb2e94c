import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { chmod, cp, mkdir, rm, symlink, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { follow } from '../../support/command.ts';
import { outputOf } from './command.ts';
import type { Lab } from './lab.ts';
import { pathOf } from './requirements.ts';

export const DATA = '/var/lib/postgresql/data';

function postgresFolder(): string {
  const root = '/usr/lib/postgresql';
  const version = (existsSync(root) ? readdirSync(root) : []).find((each) =>
    existsSync(join(root, each, 'bin/postgres')),
  );
  if (!version) throw new Error('The lab cannot find PostgreSQL. On Debian, run: apt-get install postgresql-15');
  return join(root, version);
}

/** Builds an image from this machine's PostgreSQL and busybox, and leaves it in the registry only. */
export async function publishPostgresImage({ hosts: [builder], registry }: Lab): Promise<string> {
  const [image, root, folder] = [`${registry}/postgres:1`, join(builder.dir, 'postgres-root'), postgresFolder()];
  const place = async (path: string): Promise<string> => {
    await mkdir(dirname(join(root, path)), { recursive: true });
    return join(root, path);
  };
  const programs = ['bin/postgres', 'bin/initdb', 'lib/plpgsql.so', 'lib/dict_snowball.so'].map((each) =>
    join(folder, each),
  );
  const libraries = (await outputOf('ldd', programs)).split(/\s+/).filter((word) => /^\/.*[^:]$/.test(word));
  for (const path of new Set([
    ...programs,
    ...libraries,
    `/usr/share/postgresql/${basename(folder)}`,
    '/usr/share/zoneinfo/UTC',
  ])) {
    await cp(path, await place(path), {
      recursive: true,
      dereference: true,
    });
  }
  await cp(pathOf('busybox'), await place('/bin/busybox'), { dereference: true });
  for (const applet of ['sh', 'su', 'chown']) await symlink('busybox', join(root, 'bin', applet));
  await writeFile(await place('/etc/passwd'), 'root:x:0:0::/:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n');
  await writeFile(await place('/etc/group'), 'root:x:0:\npostgres:x:999:\n');
  const server = `exec ${folder}/bin/postgres -D ${DATA} -c listen_addresses='*' -k /tmp $POSTGRES_FLAGS`;
  await writeFile(await place('/start'), `#!/bin/sh\nexec su postgres -c "${server}"\n`, { mode: 0o755 });
  await mkdir(join(root, DATA), { recursive: true });
  await mkdir(join(root, 'tmp'));
  await chmod(join(root, 'tmp'), 0o1777);

  await outputOf('tar', ['--create', '--mode=a+rX', '--file', `${root}.tar`, '--directory', root, '.']);
  await builder.docker('import', '--change=ENV PATH=/bin', `${root}.tar`, 'postgres-base');
  // Docker fills a new volume from the image, so each one begins as an empty database, as with the official image.
  const prepare = `chown postgres ${DATA} && su postgres -c '${folder}/bin/initdb --no-sync --auth=trust --locale=C ${DATA}'
    echo 'host all all all trust' >> ${DATA}/pg_hba.conf`;
  const container = 'postgres-builder';
  await builder.docker(
    'run',
    '--name',
    container,
    '--network=none',
    '--stop-signal=SIGINT',
    'postgres-base',
    'sh',
    '-ec',
    prepare,
  );
  await builder.docker('commit', '--change=CMD ["/start"]', `--change=VOLUME ${DATA}`, container, image);
  await builder.docker('rm', '--volumes', container);
  await builder.docker('push', image);
  await builder.docker('rmi', image, 'postgres-base');
  await Promise.all([rm(root, { recursive: true }), rm(`${root}.tar`)]);
  return image;
}

/** Runs one statement from the lab's client, and gives its rows. */
export async function sql(lab: Lab, address: string, statement: string): Promise<string[]> {
  const args = ['-h', address, '-U', 'postgres', '-XAtc', statement];
  return (await lab.client.output(join(postgresFolder(), 'bin/psql'), args)).split('\n').filter(Boolean);
}

/** Inserts numbered rows into `name`, wherever DNS says that it is, until it is stopped or ten minutes are up. */
export function startWriter(lab: Lab, nameServer, name: string) {
  const plan = JSON.stringify({ nameServer, name, psql: join(postgresFolder(), 'bin/psql'), seconds: 600 });
  const writer = follow(
    lab.client.spawn(process.execPath, [join(import.meta.dirname, 'postgres-writer-main.ts'), plan]),
  );
  return { stop: () => writer.stop(), acknowledged: () => writer.lines.map(({ row }) => String(row)) };
}

/** The process IDs of the PostgreSQL servers in the lab's containers, as the kernel lists them. */
export function postgresServers(lab: Lab): number[] {
  const read = (pid: string, file: string): string => {
    try {
      return readFileSync(`/proc/${pid}/${file}`, 'utf8');
    } catch {
      return '';
    }
  };
  const isServer = (pid: string): boolean =>
    read(pid, 'comm') === 'postgres\n' &&
    read(pid, 'cgroup').includes(basename(lab.dir)) &&
    /^State:\t[^Z].*^NSpid:[\d\t]+\t1$/ms.test(read(pid, 'status'));
  return readdirSync('/proc')
    .filter((name) => /^\d+$/.test(name) && isServer(name))
    .map(Number);
}
