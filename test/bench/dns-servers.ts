// Starts each name server on one thread, on loopback, with the same zone.
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startDaemon } from '../lab/harness/daemon.ts';
import type { Machine } from '../lab/harness/machine.ts';

export const PROGRAMS = ['Edgetide', 'dns2', 'gdnsd', 'NSD', 'Node.js echo'] as const;

export interface BenchZone {
  origin: string;
  ttl: number;
  services: { name: string; addresses: string[] }[];
}

export interface Launch {
  program: (typeof PROGRAMS)[number];
  port: number;
  zone: BenchZone;
}

function zoneFile({ origin, ttl, services }: BenchZone): string {
  const records = services.flatMap(({ name, addresses }) => addresses.map((address) => `${name} ${ttl} A ${address}`));
  const apex = [`@ 60 SOA ns.${origin}. hostmaster.${origin}. 1 3600 600 604800 60`, '@ 60 NS ns', 'ns 60 A 127.0.0.1'];
  return [...apex, ...records, ''].join('\n');
}

function gdnsd({ port }: Launch, dir: string): string[] {
  const options = `listen => 127.0.0.1, dns_port => ${port}, udp_threads => 1, tcp_threads => 1`;
  writeFileSync(
    join(dir, 'config'),
    `options => { ${options}, run_dir => "${dir}/run", state_dir => "${dir}/state" }\n`,
  );
  return ['gdnsd', '-c', dir, 'start'];
}

function nsd({ port, zone }: Launch, dir: string): string[] {
  const config = `server:
  ip-address: 127.0.0.1@${port}
  server-count: 1
  username: ""
  chroot: ""
  database: ""
  pidfile: ""
  zonesdir: "${dir}/zones"
  zonelistfile: "${dir}/zone.list"
  xfrdfile: ""
  xfrdir: "${dir}"
  cookie-secret-file: "${dir}/cookies"
  # Like the others: no limit on loopback, and the addresses alone.
  rrl-ratelimit: 0
  minimal-responses: yes
remote-control:
  control-enable: no
zone:
  name: ${zone.origin}
  zonefile: ${zone.origin}
`;
  writeFileSync(join(dir, 'nsd.conf'), config);
  return ['nsd', '-d', '-c', join(dir, 'nsd.conf')];
}

function onNode(launch: Launch): string[] {
  return [process.execPath, join(import.meta.dirname, 'dns-server-main.ts'), JSON.stringify(launch)];
}

const COMMANDS = { Edgetide: onNode, dns2: onNode, gdnsd, NSD: nsd, 'Node.js echo': onNode };

/** Resolves to its process id, once it gives the right answer. */
export async function startServer(machine: Machine, launch: Launch): Promise<number> {
  const { program, port, zone } = launch;
  const dir = join(machine.dir, program);
  mkdirSync(join(dir, 'zones'), { recursive: true });
  writeFileSync(join(dir, 'zones', zone.origin), zoneFile(zone));

  const { name, addresses = [] } = zone.services[0] ?? {};
  const probe = ['-r', '@127.0.0.1', '-p', String(port), '+short', '+tries=1', '+timeout=1', `${name}.${zone.origin}`];
  async function isReady(): Promise<boolean> {
    const { stdout } = await machine.run('dig', probe);
    const expected = program === 'Node.js echo' ? [] : addresses;
    return stdout.trim().split('\n').sort().join() === expected.toSorted().join();
  }
  const { pid } = await startDaemon(machine, { name: program, command: COMMANDS[program](launch, dir), isReady });
  return Number(pid);
}
