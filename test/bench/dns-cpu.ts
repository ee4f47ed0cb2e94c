// CPU per query under dnsperf, beside a plain dns2 server, gdnsd, NSD and a bare echo on Node.js.
// Needs root, and the Debian packages dnsperf, gdnsd, nsd and bind9-dnsutils.
//
// dnsperf asks each server in turn for the addresses of 100 names, nine times for a second. The CPU time of all the
// server's threads is divided by the replies. The echo shows that nearly all of Edgetide's time is Node.js's own
// receiving and sending.

import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Machine } from '../lab/harness/machine.ts';
import { requirePrograms } from '../lab/harness/requirements.ts';
import { startSandbox } from '../lab/harness/sandbox.ts';
import type { BenchOptions, Comparison, Series } from './comparison.ts';
import { type BenchZone, PROGRAMS, startServer } from './dns-servers.ts';
import { alternate, series } from './support/alternate.ts';
import { notePackageVersion, noteVersionOf } from './support/versions.ts';

const ROUNDS = 9;
const SECONDS = 1;
const SERVICES = 100;
const FIRST_PORT = 5301;
/** One address is the least work for dns2, and so the hardest case for the ratio. */
const CASES = { 'one address': 1, 'four addresses': 4 };

interface Server {
  name: string;
  pid: number;
  port: number;
}

function zoneOf(size: number): BenchZone {
  const services = Array.from({ length: SERVICES }, (_, service) => ({
    name: `web${service}`,
    addresses: Array.from({ length: size }, (_, instance) => `10.0.${service}.${instance + 1}`),
  }));
  return { origin: 'edge.test', ttl: 5, services };
}

/** User and system time of all its threads and children, so garbage collection and NSD's forks count. */
function cpuMicroseconds(pid: number): number {
  let total = 0;
  for (const thread of readdirSync(`/proc/${pid}/task`)) {
    const read = (file: string): string => readFileSync(`/proc/${pid}/task/${thread}/${file}`, 'utf8');
    total += parseInt(read('schedstat'), 10) / 1000;
    for (const child of read('children').match(/\d+/g) ?? []) total += cpuMicroseconds(Number(child));
  }
  return total;
}

/** As fast as it answers, with EDNS and dnsperf's usual 100 queries in flight. */
async function cpuPerQuery(machine: Machine, { name, pid, port }: Server, queries: string): Promise<number> {
  const before = cpuMicroseconds(pid);
  const flags = ['-s', '127.0.0.1', '-p', String(port), '-d', queries, '-e', '-l', String(SECONDS), '-t', '2'];
  const report = await machine.output('dnsperf', flags);
  const answered = Number(/NOERROR (\d+) \(100\.00%\)/.exec(report)?.[1]);
  if (!answered) throw new Error(`${name} did not answer as it should:\n${report}`);
  return (cpuMicroseconds(pid) - before) / answered;
}

async function compare(machine: Machine, title: string, zone: BenchZone, rounds: number): Promise<Comparison> {
  const queries = join(machine.dir, 'queries');
  writeFileSync(queries, zone.services.map(({ name }) => `${name}.${zone.origin} A\n`).join(''));
  const contenders: Record<string, () => Promise<number>> = {};
  for (const [index, program] of PROGRAMS.entries()) {
    const port = FIRST_PORT + index;
    const pid = await startServer(machine, { program, port, zone });
    contenders[program] = () => cpuPerQuery(machine, { name: program, port, pid }, queries);
  }
  // Unmeasured, so that the compiler has done its work.
  await alternate(contenders, 1);
  const taken = await alternate<Record<string, number>>(contenders, rounds);
  const [ours, ...peers] = Object.entries(taken).map(([name, samples]) => series(name, samples)) as [
    Series,
    ...Series[],
  ];
  return { measure: `DNS CPU per query, ${title}`, unit: 'µs', ours, peers, target: { ratio: 0.35, to: 'dns2' } };
}

export async function run({ rounds = ROUNDS }: BenchOptions = {}): Promise<Comparison[]> {
  requirePrograms('dig', 'dnsperf', 'gdnsd', 'nsd');
  notePackageVersion('dns2');
  await noteVersionOf('gdnsd', '-V');
  await noteVersionOf('nsd', '-v');
  const comparisons: Comparison[] = [];
  for (const [title, size] of Object.entries(CASES)) {
    const sandbox = await startSandbox();
    try {
      comparisons.push(await compare(await sandbox.addMachine('dns'), title, zoneOf(size), rounds));
    } finally {
      await sandbox.close();
    }
  }
  return comparisons;
}
