import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { lookUp } from '../support/bench.ts';
import { scratchDir } from '../support/scratch.ts';
import { failuresAmong, steadyLoad } from '../support/steady-load.ts';
import { until } from '../support/until.ts';
import { predictorBecomes, readyInstances, redeploy, startDemo } from './demo-driver.ts';
import { runCommand } from './in-process.ts';

// These tests share one demo. The last leaves its flow broken.
const demo = await startDemo({ after }, ['--load', 'none', '--predictor', 'ema', '--interval', 0.5]);
const { client, started } = demo;
const { editorUrl } = started;
const run = (...args) => runCommand([...args, '--url', editorUrl]);

test('pin, pause and resume hold a running flow’s service, and status says so', async () => {
  assert.equal((await run('pin', 'web', 2)).stdout, 'web is pinned at 2 until `edgetide resume web`.\n');
  await readyInstances(client, 2);
  const held = await until('the flow has decided on some demand', async () => {
    await lookUp(started.nameServer.port);
    return (await client.history('web', 5)).decisions.find(({ reason, demand }) => /^Held:/.test(reason) && demand);
  });
  assert.match(held.reason, /^Held: pinned at 2\. Automatic scaling would choose \d+\. Forecast/);
  assert.deepEqual([held.after, typeof held.forecast], [2, 'number']);
  assert.match((await run('status')).stdout, /^web: 2 of 2 ready, pinned at 2 since /);

  for (const [args, problem] of [
    [['scale', 'web', 3], /is pinned at 2\. .*edgetide resume web/],
    [['pin', 'web', 31], /from 1 to 30 instances/],
    [['pin', 'web', 'many'], /must be a whole number/],
    [['pause', 'shop'], /no service "shop"/],
  ]) {
    const { code, stderr } = await run(...args);
    assert.equal(code, 1);
    assert.match(stderr, problem);
  }
  assert.equal(JSON.parse((await run('pause', 'web', '--json')).stdout).hold.kind, 'paused');
  assert.match((await run('resume', 'web')).stdout, /scales automatically/);
  await readyInstances(client, 1);
});

test('under steady load the demo swaps blue for green, and rolls a broken build back, with no failed request', async (t) => {
  const web = await client.service('web');
  const broken = { runtime: 'process', command: ['sh', '-c', 'echo no config; exit 3'] };
  await client.apply({ ...web, builds: { ...web.builds, broken } });
  await readyInstances(client, 1);
  const stopLoad = steadyLoad({ nameServer: started.nameServer, port: web.port, perSecond: 30 });
  t.after(stopLoad);

  const swapped = await run('swap', 'web', 'green');
  t.diagnostic(swapped.stdout);
  assert.equal(swapped.code, 0, swapped.stderr);
  assert.match(swapped.stdout, /50% on green: \d+ new and \d+ old ready.*The swap from blue to green is done\.\n$/s);
  await until('blue is gone', async () =>
    (await client.status()).services[0].instances.every(({ build }) => build === 'green'),
  );

  const failed = await run('swap', 'web', 'broken', '--json');
  assert.deepEqual([failed.code, JSON.parse(failed.stdout).rollout.state], [1, 'rolled-back']);
  assert.match(failed.stderr, /to broken was rolled back\. It did not start.*no config.*web still runs green/s);
  assert.match((await run('status')).stdout, /The swap from green to broken was rolled back/);

  const visits = await stopLoad();
  t.diagnostic(`${visits.length} requests; ${failed.stderr}`);
  assert.deepEqual(failuresAmong(visits), []);
  assert.match(visits[0].body, /blue/);
  assert.match(visits.at(-1).body, /green/);

  assert.equal((await run('swap', 'web', 'green')).code, 0);
  assert.equal((await run('swap', 'web', 'green')).stdout, 'web already runs green.\n');
  assert.match((await run('swap', 'web', 'pink')).stderr, /no build "pink"\. Choose one of blue, green, broken/);
});

test('a flow that is broken is reported, and does not take the orchestrator down', async () => {
  await redeploy(editorUrl, predictorBecomes('Promise.reject(new Error("no model")); return null;'));
  await until('it is logged', () => demo.errors().includes('dropped a failed promise: Error: no model'));

  await redeploy(editorUrl, (node) => (node.type === 'edgetide-fleet' ? { ...node, dataDir: scratchDir() } : node));
  await until('it is refused', () => demo.errors().includes('already runs the fleet in'));

  await redeploy(editorUrl, (node) => (node.type === 'edgetide-fleet' ? { ...node, dataDir: '' } : node));
  await until('DNS is back', async () => (await client.status()).nameServers.length === 1);
  await redeploy(editorUrl, (node) => (node.id.endsWith('-predictor') ? { ...node, type: 'crystal-ball' } : node));
  const { nameServers } = await until('status says so', async () => {
    const status = await client.status();
    return /not installed: crystal-ball/.test(status.problem) && status;
  });
  assert.equal((await lookUp(nameServers[0].port)).length, 1);
});
