import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { readyInstances, startDemo } from './demo-driver.ts';

const QUIET = ['--load', 'none', '--interval', 1];

test('a restart with --data-dir keeps the owner’s web, even one that runs no instance', async (t) => {
  const args = [...QUIET, '--data-dir', scratchDir()];
  const first = await startDemo(t, args);
  const sample = await first.client.service('web');
  await first.client.apply({ ...sample, capacity: 55, replicas: { ...sample.replicas, min: 2 } });
  const changed = await first.client.service('web');
  await first.stop();

  const port = sparePort();
  const second = await startDemo(t, [...args, '--web-port', port]);
  assert.deepEqual(await second.client.service('web'), { ...changed, port });
  await readyInstances(second.client, 2);
  await second.client.apply({ ...changed, port, replicas: { ...changed.replicas, min: 0 } });
  await second.client.hold('web', { kind: 'pinned', count: 0 });
  await second.stop();

  const third = await startDemo(t, [...args, '--web-port', port]);
  assert.equal((await third.client.status()).services[0].hold.count, 0);
});

test('without --data-dir, Ctrl-C keeps the experiments’ results alone, and says where', async (t) => {
  const TMPDIR = scratchDir();
  const demo = await startDemo(t, QUIET, { env: { ...process.env, TMPDIR } });
  const results = join(
    TMPDIR,
    readdirSync(TMPDIR).find((name) => name.startsWith('edgetide-demo')),
    'experiments',
  );
  mkdirSync(join(results, 'first'), { recursive: true });
  writeFileSync(join(results, 'first/samples.csv'), 'measured');
  assert.equal(await demo.stop(), 0);
  assert.deepEqual(demo.lines.at(-1), { type: 'kept', results });
  assert.equal(readFileSync(join(results, 'first/samples.csv'), 'utf8'), 'measured');
  assert.deepEqual(readdirSync(dirname(results)), ['experiments']);
});
