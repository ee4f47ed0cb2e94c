import assert from 'node:assert/strict';
import { readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { lookUp } from '../support/bench.ts';
import { pidOfInstance, processesWith, scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { predictorBecomes, readyInstances, redeploy, startDemo } from './demo-driver.ts';

test('a function node in the predictor’s place drives the scaling, and Ctrl-C leaves nothing behind', async (t) => {
  const TMPDIR = scratchDir();
  const demo = await startDemo(t, ['--load', 'none', '--interval', 0.5], { env: { ...process.env, TMPDIR } });
  const { editorUrl, dashboardUrl, nameServer, port } = demo.started;
  const [first] = await readyInstances(demo.client, 1);
  const [address] = await lookUp(nameServer.port, 'blue.web.edge.test');
  assert.match(await (await fetch(`http://${address}:${port}/`)).text(), /^blue /);
  assert.equal((await fetch(dashboardUrl)).status, 200);

  await redeploy(editorUrl, predictorBecomes('msg.payload = 61; return msg;'));
  const instances = await readyInstances(demo.client, 4);
  assert.ok(instances.some(({ id }) => id === first.id));
  assert.deepEqual(
    instances.map(({ host }) => host),
    ['local-1', 'local-1', 'local-2', 'local-3'],
  );

  assert.equal(await demo.stop('SIGINT'), 0);
  assert.deepEqual(
    [...processesWith(`TMPDIR=${TMPDIR}`), ...instances.flatMap(({ id }) => pidOfInstance(id) ?? [])],
    [],
  );
  // Node-RED asks npm for its version, and npm keeps a cache of its own here.
  const files = readdirSync(TMPDIR).filter((name) => name !== 'node-compile-cache');
  assert.deepEqual([files, demo.errors()], [[], '']);
});

test('a trace plays one row per interval from a chosen row, and even kill -9 leaves no process behind', async (t) => {
  const dataDir = scratchDir();
  const trace = join(dataDir, 'trace.csv');
  writeFileSync(trace, 'requests\n999\n999\n15\n70\n0\n30\n');
  const env = { ...process.env, TMPDIR: dataDir };
  const demo = await startDemo(t, ['--load', trace, '--from-row', 3, '--interval', 1, '--data-dir', dataDir], { env });
  const batches = await demo.batches();
  assert.deepEqual(
    batches.map(({ requests, failed }) => [requests, failed]),
    [
      [15, 0],
      [70, 0],
      [0, 0],
      [30, 0],
    ],
  );

  const { instances } = (await demo.client.status()).services[0];
  await demo.stop('SIGKILL');
  await until(
    'all have ended',
    () => processesWith(`TMPDIR=${dataDir}`).length === 0 && !instances.some(({ id }) => pidOfInstance(id)),
  );
});
