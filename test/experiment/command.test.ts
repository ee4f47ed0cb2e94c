import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../support/paths.ts';
import { startDemo } from '../cli/demo-driver.ts';
import { BIN, edgetide, follow } from '../support/command.ts';
import { GUEST } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { assertMeasured, outputsIn } from './outputs.ts';

test('experiments against the demo', async (t) => {
  const demo = await startDemo(t, ['--load', 'none']);
  const { editorUrl } = demo.started;
  const services = async () => (await demo.client.status()).services.map(({ name }) => name);
  function argsFor(scenario, flags) {
    const dir = scratchDir();
    const source = scenario.includes('\n') ? join(dir, 'mine.yaml') : scenario;
    if (source !== scenario) writeFileSync(source, scenario);
    return {
      out: join(dir, 'out'),
      args: ['experiment', 'run', source, '--url', editorUrl, '--out', join(dir, 'out'), ...flags],
    };
  }
  async function run(scenario, ...flags) {
    const { out, args } = argsFor(scenario, flags);
    const ran = await edgetide(args, { timeout: 140_000 });
    return { ...ran, out, args, ...(existsSync(out) && outputsIn(out)) };
  }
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
      t.test('saturation', async () => assertMeasured(await quick('saturation'), ['deliveredShare', 'hostCpu'], 6)),
    ]),
  );

  await t.test('a bad scenario is refused with its line, before anything starts', async () => {
    const { code, stderr, out } = await run('kind: density\nhosts: [local-1, nowhere]\n');
    assert.match(stderr, /^[^\n]*mine\.yaml cannot run: hosts\.1 \(line 2\) names nowhere[^\n]*\n$/);
    assert.deepEqual([code, existsSync(out)], [1, false]);
  });

  await t.test('a build that fails is reported beside one that works, with an outside load command', async () => {
    const load = `fetch('http://' + process.argv[1]).then(({ ok }) => console.log(JSON.stringify({ delivered: ok ? 5 : 0 })))`;
    const ran = await run(
      `kind: saturation
builds:
  good: {runtime: process, command: ${JSON.stringify(GUEST)}, health: tcp}
  bad: {runtime: process, command: [sh, -c, 'echo broken; exit 1']}
command: ${JSON.stringify([process.execPath, '-e', load, '$(EDGETIDE_ADDRESS):$(EDGETIDE_PORT)'])}
quick: {rates: 10, instances: 1}
`,
      '--quick',
    );
    assert.match(ran.stderr, /An instance failed on local-1: .*broken.*1 of 2 runs failed\./s);
    assert.deepEqual([ran.code, ran.means('deliveredShare', { build: 'good' })], [1, [0.5]]);
    assert.ok(ran.rows.some(({ build, error }) => build === 'bad' && error.includes('broken')));
  });

  await t.test('Ctrl-C cleans up, and keeps what was measured', async () => {
    const { out, args } = argsFor('operation', ['--quick', '--repetitions', '1000']);
    const running = follow(spawn(process.execPath, [BIN, ...args]));
    await until('the second run has begun', () => / 2\/2000 /.test(running.errors()));
    assert.equal(await running.stop(), 1);
    const { summary, means } = outputsIn(out);
    assert.ok(summary.interrupted && means('total').length > 0);
    assert.deepEqual(await services(), ['web']);
    assert.equal(
      (await demo.client.status()).hosts.reduce((sum, { instances }) => sum + instances, 0),
      1,
    );
  });

  await t.test('the shipped flow starts one, which outlives a redeploy, and emits its results', async () => {
    const call = (path, body) =>
      fetch(editorUrl + path, { method: 'POST', headers: { 'content-type': 'application/json' }, body });
    const keep = {
      type: 'function',
      func: "global.set('files', [msg.topic, msg.payload.points.length, msg.files].join(' '))",
    };
    const example = JSON.parse(readFileSync(packagePath('flows/run-experiment.json'), 'utf8'));
    const flows = JSON.stringify([
      ...(await (await fetch(`${editorUrl}flows`)).json()),
      ...example.map((node) => (node.name === 'results' ? { ...node, ...keep } : node)),
    ]);
    await call('flows', flows);
    await until('it is started', async () => (await call('inject/edgetide-run-experiment-start', '{}')).ok);
    await until('its service is there', async () => (await services()).length === 2);
    await call('flows', flows);
    const kept = await until('the results have come', async () => {
      const { msg } = await (await fetch(`${editorUrl}context/global/files`)).json();
      return msg?.startsWith('deployment 1 ') && msg;
    });
    assertMeasured(outputsIn(join(kept.split(',').at(-1), '..')), ['allocation'], 1);
    assert.deepEqual(await services(), ['web']);
  });
});
