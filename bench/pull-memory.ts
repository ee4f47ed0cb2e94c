// The peak memory that pulling a 1 GiB image adds to a process, beside skopeo copying the same image.
// Needs docker-registry, skopeo and 2 GiB of scratch space.
import { type ChildProcess, execFileSync, spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RegistryAccess } from '../model/image.ts';
import { ImageCache } from '../repository/cache.ts';
import { pushImage } from '../repository/push.ts';
import { Registry } from '../repository/registry.ts';
import { checkPortIsFree } from '../support/listen.ts';

const ROUNDS = 3;
const [ADDRESS, PORT] = ['127.0.0.1', 15_443];
const HOST = `${ADDRESS}:${PORT}`;
const PLATFORM = { hypervisor: 'qemu', architecture: 'amd64' } as const;

/** In MB; NaN once the process has ended. VmHWM is the kernel's own record of the peak. */
function memory(pid: number | undefined, field: 'VmRSS' | 'VmHWM'): number {
  const kibibytes = new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1];
  return Math.round((Number(kibibytes) * 1024) / 1e6);
}

function secondsSince(start: number): number {
  return Math.round((performance.now() - start) / 100) / 10;
}

/** Runs in a fresh process, so that no earlier peak or spare heap hides the cost. */
async function pull(reference: string, dir: string, access: RegistryAccess): Promise<void> {
  const cache = new ImageCache(dir, { limitBytes: 2 ** 32, inUse: () => [] });
  const before = memory(process.pid, 'VmRSS');
  const start = performance.now();
  await cache.fetch(reference, PLATFORM, access, AbortSignal.timeout(300_000));
  const peak = memory(process.pid, 'VmHWM');
  console.log(JSON.stringify({ 'added MB': peak - before, 'peak MB': peak, seconds: secondsSince(start) }));
}

async function copyWithSkopeo(reference: string, dir: string): Promise<object> {
  const start = performance.now();
  const args = ['copy', '--quiet', '--src-tls-verify=false', `docker://${reference}`, `dir:${dir}`];
  const skopeo = spawn('skopeo', args, { stdio: 'inherit', timeout: 300_000 });
  await once(skopeo, 'spawn');
  let peak = 0;
  while (skopeo.exitCode === null && skopeo.signalCode === null) {
    peak = memory(skopeo.pid, 'VmHWM') || peak;
    await sleep(20);
  }
  if (skopeo.exitCode !== 0) throw new Error('skopeo failed.');
  return { 'peak MB': peak, seconds: secondsSince(start) };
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

async function compare(dir: string): Promise<void> {
  const { generate } = await import('selfsigned');
  const extensions = [{ name: 'subjectAltName' as const, altNames: [{ type: 7 as const, ip: ADDRESS }] }];
  const made = await generate([{ name: 'commonName', value: 'bench' }], { algorithm: 'sha256', extensions });
  const [pem, disk, target] = [join(dir, 'server.pem'), join(dir, 'disk.raw'), join(dir, 'target')];
  writeFileSync(pem, `${made.cert}\n${made.private}`);
  await writeFile(disk, Array(1024).fill(randomBytes(2 ** 20)));

  const image = { config: { flavour: 'osv', ...PLATFORM }, files: { disk } } as const;
  const rows = [];
  let reference: string | undefined;
  for (const access of [{ ca: made.cert }, { plainHttp: true }]) {
    const registry = await serve(dir, access, pem);
    try {
      reference ??= (await pushImage(`${HOST}/big:1`, access, image)).reference;
      rmSync(disk, { force: true });
      const over = access.ca ? 'TLS' : 'plain HTTP';
      for (let round = 0; round < ROUNDS; round++) {
        const args = [import.meta.filename, JSON.stringify([reference, target, access])];
        rows.push({ over, by: 'Edgetide', ...JSON.parse(String(execFileSync(process.execPath, args))) });
        rmSync(target, { recursive: true });
        rows.push({ over, by: 'skopeo', ...(await copyWithSkopeo(reference, target)) });
        rmSync(target, { recursive: true });
      }
    } finally {
      if (registry.kill()) await once(registry, 'exit');
    }
  }
  console.table(rows);
}

if (process.argv[2]) await pull(...(JSON.parse(process.argv[2]) as Parameters<typeof pull>));
else {
  const dir = mkdtempSync(join(tmpdir(), 'edgetide-bench-'));
  await compare(dir).finally(() => rmSync(dir, { recursive: true }));
}
