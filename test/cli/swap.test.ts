import assert from 'node:assert/strict';
import { test } from 'node:test';
import { edgetide } from '../support/command.ts';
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
