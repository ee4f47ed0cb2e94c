import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lookUp } from '../support/bench.ts';
import { edgetide } from '../support/command.ts';
import { until } from '../support/until.ts';
import { readyInstances, startDemo } from './demo-driver.ts';

test('pin, pause and resume hold a running flow’s service, and status says so', async (t) => {
  const { client, started } = await startDemo(t, ['--load', 'none', '--predictor', 'ema', '--interval', 0.5]);
  const run = (...args) => edgetide([...args, '--url', started.editorUrl]);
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
