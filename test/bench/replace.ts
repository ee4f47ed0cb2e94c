// How soon a killed instance is out of DNS and replaced, beside starting the same server by hand.
//
// It kills the sample service's only process, and finds the replacement through DNS. The peer is started between
// kills.

import { spawn } from 'node:child_process';
import { Resolver } from 'node:dns/promises';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Fleet, openModules } from '../../fleet/index.ts';
import { SAMPLE_SERVER } from '../../lib/support/paths.ts';
import { Sandbox } from '../../nodes/common/sandbox.ts';
import type { BenchOptions, Comparison } from './comparison.ts';
import { alternate, series } from './support/alternate.ts';

const PORT = 18_080;
// An instance that dies younger than ten seconds counts towards a crash loop.
const REST_MS = 10_100;
const SETTLE_MS = 500;

/** Milliseconds after the kill. */
type Kill = Record<'withdrawn' | 'replaced', number>;

async function millisecondsUntil(start: number, check: () => Promise<boolean>): Promise<number> {
  while (!(await check())) {
    if (performance.now() - start > 30_000) throw new Error('Gave up after 30 s.');
    await sleep(5);
  }
  return performance.now() - start;
}

function answers(address: string | undefined): Promise<boolean> {
  if (address === undefined) return Promise.resolve(false);
  return fetch(`http://${address}:${PORT}/`, { method: 'HEAD' }).then(
    ({ ok }) => ok,
    () => false,
  );
}

async function startByHand(): Promise<number> {
  await sleep(SETTLE_MS);
  const start = performance.now();
  const env = { EDGETIDE_ADDRESS: '127.0.0.2', EDGETIDE_PORT: String(PORT) };
  const server = spawn(process.execPath, [SAMPLE_SERVER], { env, stdio: 'ignore' });
  return millisecondsUntil(start, () => answers(env.EDGETIDE_ADDRESS)).finally(() => server.kill());
}

async function killOne(fleet: Fleet, resolver: Resolver): Promise<Kill> {
  await sleep(REST_MS);
  const victim = fleet.view.served('web').find(({ state }) => state === 'ready');
  if (!victim) throw new Error('No instance is ready.');
  const identity = readFileSync(join(fleet.dataDir, 'agents', victim.host, 'processes', victim.id, 'identity'), 'utf8');
  const lookUp = async (): Promise<string | undefined> => (await resolver.resolve4('web.edge.test').catch(() => []))[0];
  const start = performance.now();
  process.kill(parseInt(identity.split('\n')[1] ?? '', 10), 'SIGKILL');
  const withdrawn = await millisecondsUntil(start, async () => (await lookUp()) !== victim.address);
  return { withdrawn, replaced: await millisecondsUntil(start, async () => answers(await lookUp())) };
}

export async function run({ rounds = 10 }: BenchOptions): Promise<Comparison[]> {
  const fleet = new Fleet(openModules(mkdtempSync(join(tmpdir(), 'edgetide-bench-'))));
  const sandbox = new Sandbox(fleet, 'web', PORT);
  try {
    const port = await fleet.listen('bench', { zone: 'edge.test', address: '127.0.0.1', port: 0, ttl: 0 });
    const resolver = new Resolver();
    resolver.setServers([`127.0.0.1:${port}`]);
    await sandbox.start();
    const { byHand, kills } = await alternate({ byHand: startByHand, kills: () => killOne(fleet, resolver) }, rounds);
    const compare = (measure: string, moment: keyof Kill): Comparison => ({
      measure,
      unit: 'ms',
      ours: series(
        'Edgetide',
        kills.map((kill) => kill[moment]),
      ),
      peers: [series('the same server started by hand', byHand)],
    });
    return [
      compare('Kill to out of DNS', 'withdrawn'),
      { ...compare('Kill to the replacement’s first 200 through DNS', 'replaced'), atMost: 2000 },
    ];
  } finally {
    await sandbox.close();
    await fleet.close();
    rmSync(fleet.dataDir, { recursive: true });
  }
}
