import type { ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { globSync, readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { allFinished, hasExited } from '../../lab/harness/command.ts';
import { isListening, startDaemon } from '../../lab/harness/daemon.ts';
import { loopbackMachine } from '../../lab/harness/loopback.ts';
import type { Machine } from '../../lab/harness/machine.ts';
import { requirePrograms } from '../../lab/harness/requirements.ts';
import { scratchDir, sparePort } from '../../support/scratch.ts';
import { until } from '../../support/until.ts';

export interface EtcdOptions {
  /** How many members to run on loopback. One by default. */
  size?: number;
  /** One member on each, in place of loopback. A machine may be listed more than once. */
  machines?: Machine[];
  /** Files in PEM. Clients must then use HTTPS, and show a certificate from `ca`. */
  tls?: { ca: string; cert: string; key: string };
  /** More flags for each member. */
  flags?: string[];
}

export interface EtcdMember {
  url: string;
  /** By SIGKILL. */
  kill(): Promise<void>;
  /** With the data that it had. Resolves once it listens, which it does without a quorum too. */
  start(): Promise<void>;
  freeze(): Promise<void>;
  thaw(): void;
}

export interface EtcdCluster {
  members: EtcdMember[];
  endpoints: string[];
  /** For `edgetide start`. */
  flags: string[];
  /** Runs `etcdctl` against the members that run. */
  ctl(...args: string[]): Promise<string>;
  /** Resolves once every member that runs can serve. */
  healthy(): Promise<void>;
  /** The member that leads etcd itself. */
  leader(): Promise<EtcdMember>;
  /** Starts every member again, with no data. */
  rebuild(): Promise<void>;
  stop(): Promise<void>;
}

const children = new Set<ChildProcess>();
process.on('exit', () => {
  for (const child of children) child.kill('SIGKILL');
});

/** A real etcd, which is whichever the PATH has. */
export async function startEtcd(options: EtcdOptions = {}): Promise<EtcdCluster> {
  requirePrograms('etcd', 'etcdctl', 'ss');
  const { size = 1, tls, flags = [] } = options;
  const machines = options.machines ?? Array.from({ length: size }, () => loopbackMachine(scratchDir()));
  const places = machines.map((machine) => {
    const port = sparePort();
    const [name, peerPort] = [`etcd-${port}`, sparePort()];
    const url = `${tls ? 'https' : 'http'}://${machine.address}:${port}`;
    return { machine, name, port, url, peerUrl: `http://${machine.address}:${peerPort}`, dir: join(machine.dir, name) };
  });
  const common = [
    `--initial-cluster=${places.map(({ name, peerUrl }) => `${name}=${peerUrl}`).join(',')}`,
    ...(tls ? [`--cert-file=${tls.cert}`, `--key-file=${tls.key}`, `--trusted-ca-file=${tls.ca}`] : []),
    ...(tls ? ['--client-cert-auth'] : []),
    ...flags,
  ];
  const serving = new Set<string>();

  const members = places.map(({ machine, name, port, url, peerUrl, dir }): EtcdMember => {
    let child: ChildProcess | undefined;
    const own = [`--name=${name}`, `--data-dir=${dir}`, `--listen-client-urls=${url}`, `--listen-peer-urls=${peerUrl}`];
    const advertised = [`--advertise-client-urls=${url}`, `--initial-advertise-peer-urls=${peerUrl}`];
    return {
      url,
      async start() {
        if (child && !hasExited(child)) return;
        const command = ['etcd', ...own, ...advertised, ...common];
        child = await startDaemon(machine, {
          name,
          command,
          isReady: () => isListening(machine, machine.address, port),
        });
        children.add(child);
        serving.add(url);
      },
      async kill() {
        serving.delete(url);
        if (!child || hasExited(child)) return;
        child.kill('SIGKILL');
        await once(child, 'exit');
      },
      async freeze() {
        serving.delete(url);
        child?.kill('SIGSTOP');
        // On a busy machine, a thread can still answer a request after the signal has been sent.
        const threads = globSync(`/proc/${child?.pid}/task/*/stat`);
        await until('it has stopped', () => threads.every((stat) => readFileSync(stat, 'utf8').includes(') T ')));
      },
      thaw() {
        serving.add(url);
        child?.kill('SIGCONT');
      },
    };
  });

  const ctl = (...args: string[]): Promise<string> => {
    const trust = tls ? [`--cacert=${tls.ca}`, `--cert=${tls.cert}`, `--key=${tls.key}`] : [];
    const { machine } = places.find(({ url }) => serving.has(url)) ?? places[0];
    const env = { ETCDCTL_API: '3', no_proxy: '*', NO_PROXY: '*' };
    return machine.output('etcdctl', [`--endpoints=${[...serving].join(',')}`, ...trust, ...args], { env });
  };
  const healthy = async (): Promise<void> => {
    const isHealthy = (): Promise<boolean> =>
      ctl('endpoint', 'health').then(
        () => true,
        () => false,
      );
    await until('etcd is healthy', isHealthy, 60_000, 100);
  };
  const leader = async (): Promise<EtcdMember> => {
    await healthy();
    const table = (await ctl('endpoint', 'status')).split('\n').map((line) => line.split(', '));
    const [leads] = table.find((row) => row.includes('true')) ?? [];
    return members.find(({ url }) => url === leads) ?? leader();
  };
  const stop = async (): Promise<void> => void (await allFinished(members.map((member) => member.kill())));
  const start = async (): Promise<void> => {
    await allFinished(members.map((member) => member.start()));
    await healthy();
  };
  const rebuild = async (): Promise<void> => {
    await stop();
    for (const { dir } of places) rmSync(dir, { recursive: true, force: true });
    await start();
  };

  await start().catch(async (error: unknown) => {
    await stop();
    throw error;
  });
  const endpoints = members.map(({ url }) => url);
  return { members, endpoints, flags: ['--etcd', endpoints.join(',')], ctl, healthy, leader, rebuild, stop };
}
