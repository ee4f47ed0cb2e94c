import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { localAgent } from '../support/bench.ts';
import { BIN, edgetide, follow, launch } from '../support/command.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { failuresAmong, steadyLoad } from '../support/steady-load.ts';
import { until } from '../support/until.ts';
import { readyInstances, startDemo } from './demo-driver.ts';

test('under steady load the demo swaps blue for green, and rolls a broken build back, with no failed request', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema', '--interval', 1]);
  const run = (...args) => edgetide([...args, '--url', started.editorUrl]);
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

test('the command follows its swap through a killed orchestrator', async (t) => {
  const args = ['start', '--data-dir', scratchDir(), '--port', sparePort(), '--dns-port', 0, '--ttl', 0];
  const { started, stop } = await launch(t, args);
  const client = new Client(started.editorUrl);
  const { url, token, close } = await localAgent();
  t.after(() => close({ removeInstances: true }));
  await client.addHost({ url, token });
  const guest = { runtime: 'process', command: GUEST };
  const service = guestService({ builds: { blue: guest, green: guest }, rollout: { stepTime: 3600 } });
  await client.apply(service);
  await readyInstances(client, 1);

  const swapping = follow(spawn(process.execPath, [BIN, 'swap', 'web', 'green', '--url', started.editorUrl]));
  t.after(() => swapping.stop());
  let shown = '';
  swapping.child.stdout.on('data', (chunk) => {
    shown += chunk;
  });
  await until('it shows the first step', () => shown.includes('10% on green'));
  await stop('SIGKILL');
  await until('it says that it waits', () => shown.includes('Waiting for the orchestrator'));
  await launch(t, args);
  await until('the API is back', () => client.status().catch(() => undefined));
  await client.apply({ ...service, use: 'green', rollout: { stepTime: 0 } });
  await until('it has ended', () => swapping.child.exitCode !== null);
  assert.equal(swapping.child.exitCode, 0, swapping.errors());
});
