// The peak memory that pulling a 1 GiB image adds to a process, beside skopeo copying the same image.
// Needs docker-registry, skopeo and 2 GiB of scratch space.
//
// The process is a fresh one that holds the agent's image cache. Most of its peak is there before the pull begins.

import { type ChildProcess, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RegistryAccess } from '../../lib/model/image.ts';
import { checkPortIsFree } from '../../lib/support/listen.ts';
import { pushImage } from '../../repository/push.ts';
import { Registry } from '../../repository/registry.ts';
import { outputOf } from '../lab/harness/command.ts';
import { requirePrograms } from '../lab/harness/requirements.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import type { PullCost, PullOrder } from './pull-main.ts';
import { alternate, series } from './support/alternate.ts';
import { megabytesOf } from './support/process-usage.ts';
import { noteVersionOf } from './support/versions.ts';

const [ADDRESS, PORT] = ['127.0.0.1', 15_443];
const HOST = `${ADDRESS}:${PORT}`;
const PLATFORM = { hypervisor: 'qemu', architecture: 'amd64' } as const;

async function pull(order: PullOrder): Promise<PullCost> {
  const args = [join(import.meta.dirname, 'pull-main.ts'), JSON.stringify(order)];
  const cost: PullCost = JSON.parse(await outputOf(process.execPath, args, { timeout: 300_000 }));
  rmSync(order.dir, { recursive: true });
  return cost;
}

async function copyWithSkopeo({ reference, dir }: PullOrder): Promise<PullCost> {
  const start = performance.now();
  const args = ['copy', '--quiet', '--src-tls-verify=false', `docker://${reference}`, `dir:${dir}`];
  const skopeo = spawn('skopeo', args, { stdio: 'inherit', timeout: 300_000 });
  await once(skopeo, 'spawn');
  let peak = 0;
  while (skopeo.exitCode === null && skopeo.signalCode === null) {
    peak = megabytesOf(skopeo.pid, 'VmHWM') || peak;
    await sleep(20);
  }
  if (skopeo.exitCode !== 0) throw new Error('skopeo failed.');
  const seconds = (performance.now() - start) / 1000;
  rmSync(dir, { recursive: true });
  // It is started for the pull, so all of its memory is added.
  return { added: peak, peak, seconds };
}

async function serve(dir: string, access: RegistryAccess, pem: string): Promise<ChildProcess> {
  await checkPortIsFree({ who: 'The registry', address: ADDRESS, port: PORT, setting: 'PORT in this file' });
  const http = { addr: HOST, ...(access.ca && { tls: { certificate: pem, key: pem } }) };
  const storage = { filesystem: { rootdirectory: join(dir, 'registry') } };
  writeFileSync(join(dir, 'config.yml'), JSON.stringify({ version: '0.1', storage, http }));
  const registry = spawn('docker-registry', ['serve', join(dir, 'config.yml')], { stdio: 'ignore' });
  await once(registry, 'spawn');
  for (let tries = 0; tries < 100; tries++) {
    const [check] = await Promise.allSettled([new Registry(HOST, access).check(), sleep(100)]);
    if (check.status === 'fulfilled') break;
  }
  return registry;
}

async function compare(dir: string, rounds: number): Promise<Comparison[]> {
  const { generate } = await import('selfsigned');
  const extensions = [{ name: 'subjectAltName' as const, altNames: [{ type: 7 as const, ip: ADDRESS }] }];
  const made = await generate([{ name: 'commonName', value: 'bench' }], { algorithm: 'sha256', extensions });
  const [pem, disk, target] = [join(dir, 'server.pem'), join(dir, 'disk.raw'), join(dir, 'target')];
  writeFileSync(pem, `${made.cert}\n${made.private}`);
  await writeFile(disk, Array(1024).fill(randomBytes(2 ** 20)));

  const image = { config: { flavour: 'osv', ...PLATFORM }, files: { disk } } as const;
  const comparisons: Comparison[] = [];
  let reference: string | undefined;
  for (const access of [{ ca: made.cert }, { plainHttp: true }]) {
    const registry = await serve(dir, access, pem);
    try {
      reference ??= (await pushImage(`${HOST}/big:1`, access, image)).reference;
      rmSync(disk, { force: true });
      const over = access.ca ? 'TLS' : 'plain HTTP';
      const order = { reference, platform: PLATFORM, dir: target, access };
      const { ours, skopeo } = await alternate(
        { ours: () => pull(order), skopeo: () => copyWithSkopeo(order) },
        rounds,
      );
      const figures = (field: keyof PullCost): Pick<Comparison, 'ours' | 'peers'> => ({
        ours: series(
          'Edgetide',
          ours.map((cost) => cost[field]),
        ),
        peers: [
          series(
            'skopeo',
            skopeo.map((cost) => cost[field]),
          ),
        ],
      });
      comparisons.push(
        { measure: `Memory that pulling 1 GiB over ${over} adds`, unit: 'MB', ...figures('added'), atMost: 50 },
        { measure: `Peak memory, pulling 1 GiB over ${over}`, unit: 'MB', ...figures('peak') },
        { measure: `Time to pull 1 GiB over ${over}`, unit: 's', ...figures('seconds') },
      );
    } finally {
      if (registry.kill()) await once(registry, 'exit');
    }
  }
  return comparisons;
}

export async function run({ rounds = 3 }: BenchOptions): Promise<Comparison[]> {
  requirePrograms('docker-registry', 'skopeo');
  for (const program of ['docker-registry', 'skopeo']) await noteVersionOf(program, '--version');
  const dir = mkdtempSync(join(tmpdir(), 'edgetide-bench-'));
  return compare(dir, rounds).finally(() => rmSync(dir, { recursive: true }));
}
