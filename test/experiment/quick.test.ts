import assert from 'node:assert/strict';
import { test } from 'node:test';
import { startDemo } from '../cli/demo-driver.ts';
import { edgetide } from '../support/command.ts';
import { assertMeasured } from './outputs.ts';
import { runnerFor } from './running.ts';

test('with the demo running', async (t) => {
  const { run } = runnerFor((await startDemo(t, ['--load', 'none'])).started.editorUrl);
  async function quick(name) {
    const ran = await run(name, '--quick');
    assert.equal(ran.code, 0, ran.stderr);
    assert.match(ran.report, /<svg/);
    return ran;
  }

  // Side by side, since each mostly waits. No assertion here rests on a time.
  await t.test('each shipped scenario runs by name, with --quick', { concurrency: true }, (t) =>
    Promise.all([
      t.test('deployment', async () => {
        const ran = await quick('deployment');
        assertMeasured(ran, ['allocation', 'removal', 'allocationCpuPeak'], 1);
        assert.match(ran.stderr, /^1\/2 {2}process, 5 MB, local {2}\(about \d+ s left\)$/m);
        assert.match((await edgetide(ran.args)).stderr, /already holds an experiment's results/);
      }),
      t.test('operation', async () => {
        const ran = await quick('operation');
        assertMeasured(ran, ['lookup', 'response', 'download', 'total', 'throughput', 'hostCpuPeak'], 2);
        assert.deepEqual(ran.means('errors'), [0, 0]);
        assert.equal(ran.rows.filter(({ kind, batch }) => kind === 'request' && batch === '1').length, 2 * (10 + 30));
      }),
      t.test('elasticity', async () => {
        const ran = await quick('elasticity');
        assert.deepEqual(ran.means('wanted', { predictor: 'sarima' }), [5, 5, 5, 1, 1]);
        assert.deepEqual(ran.means('wanted', { predictor: 'ema' }), [2, 4, 5, 5, 3]);
        assert.deepEqual(ran.means('errors'), Array(10).fill(0));
        for (const host of ['local-1', 'local-2', 'local-3']) assert.ok(ran.means('hostCpu', { host }).length > 4);
        assert.ok(ran.summary.notes.includes('No link was shaped.'));
      }),
      t.test('density', async () => {
        const ran = await quick('density');
        assertMeasured(ran, ['allocation', 'serviceMemory'], 3);
        assertMeasured(ran, ['total'], 2);
        assert.ok(
          ran.means('serviceMemory', { instances: 4 })[0] > 2 * ran.means('serviceMemory', { instances: 1 })[0],
        );
      }),
      t.test('hybrid', async () => {
        const ran = await quick('hybrid');
        for (const phase of ['1. before', '2. during', '3. after'])
          assertMeasured(ran, ['total', 'hostCpu'], 1, { phase });
        assert.deepEqual(
          [ran.means('shifted', { phase: '1. before' }), ran.means('shifted', { phase: '3. after' })],
          [[0], [100]],
        );
        assert.deepEqual(new Set(ran.means('errors')), new Set([0]));
      }),
      t.test('saturation', async () => assertMeasured(await quick('saturation'), ['deliveredShare', 'hostCpu'], 6)),
    ]),
  );
});
