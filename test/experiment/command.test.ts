import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runAndSave } from '../../evaluation/experiment/run/experiment.ts';
import { loadScenario } from '../../evaluation/experiment/scenario/file.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { startDemo } from '../cli/demo-driver.ts';
import { runCommand } from '../cli/in-process.ts';
import { BIN, edgetide, follow } from '../support/command.ts';
import { GUEST } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { assertMeasured, outputsIn } from './outputs.ts';

test('experiments against the demo', async (t) => {
  const demo = await startDemo(t, ['--load', 'none']);
  const { editorUrl } = demo.started;
  const services = async () => (await demo.client.status()).services.map(({ name }) => name);

  /** A scenario is a shipped one's name, or the text of a file. */
  function argsFor(scenario, flags) {
    const dir = scratchDir();
    const [source, out] = [scenario.includes('\n') ? join(dir, 'mine.yaml') : scenario, join(dir, 'out')];
    if (source !== scenario) writeFileSync(source, scenario);
    return { out, args: ['experiment', 'run', source, '--url', editorUrl, '--out', out, ...flags] };
  }

  async function run(scenario, ...flags) {
    const { out, args } = argsFor(scenario, flags);
    const ran = await edgetide(args, { timeout: 140_000 });
    return { ...ran, out, args, ...(existsSync(out) && outputsIn(out)) };
  }

  /** Runs a shipped scenario in this process, as --quick does but with its waits shortened by `changes`. */
  async function quick(name, changes = {}) {
    const [file, out] = [await loadScenario(name, { quick: true }), scratchDir()];
    Object.assign(file.scenario, changes);
    const { summary } = await runAndSave(demo.client, file, out, { signal: t.signal, onProgress() {} });
    assert.deepEqual([summary.failures, summary.interrupted], [[], false]);
    const ran = outputsIn(out);
    assert.match(ran.report, /<svg/);
    return ran;
  }

  // These run side by side, because each mostly waits. No assertion here rests on a time.
  await t.test('scenarios', { concurrency: true }, (t) =>
    Promise.all([
      t.test('deployment runs by name, with --quick', async () => {
        const ran = await run('deployment', '--quick');
        assert.equal(ran.code, 0, ran.stderr);
        assert.match(ran.report, /<svg/);
        assertMeasured(ran, ['allocation', 'removal', 'allocationCpuPeak'], 1);
        assert.match(ran.stderr, /^1\/2 {2}process, 5 MB, local {2}\(about \d+ s left\)$/m);
        assert.match((await runCommand(ran.args)).stderr, /already holds an experiment's results/);
      }),
      t.test('operation', async () => {
        const ran = await quick('operation', { sizes: [1] });
        assertMeasured(ran, ['lookup', 'response', 'download', 'total', 'throughput', 'hostCpuPeak'], 2);
        assert.deepEqual(ran.means('errors'), [0, 0]);
        assert.equal(ran.rows.filter(({ kind, batch }) => kind === 'request' && batch === '1').length, 2 * (10 + 30));
      }),
      ...Object.entries({ sarima: [5, 5, 5, 1, 1], ema: [2, 4, 5, 5, 3] }).map(([predictor, wanted]) =>
        t.test(`elasticity with ${predictor}`, async () => {
          const ran = await quick('elasticity', { predictors: [predictor], period: 1, sizes: [0.1] });
          assert.deepEqual(ran.means('wanted', { predictor }), wanted);
          assert.deepEqual(ran.means('errors'), Array(5).fill(0));
          for (const host of ['local-1', 'local-2', 'local-3']) assert.ok(ran.means('hostCpu', { host }).length > 4);
          assert.ok(ran.summary.notes.includes('No link was shaped.'));
        }),
      ),
      t.test('density', async () => {
        const ran = await quick('density');
        assertMeasured(ran, ['allocation', 'serviceMemory'], 3);
        assertMeasured(ran, ['total'], 2);
        const memoryOf = (instances) => ran.means('serviceMemory', { instances })[0];
        assert.ok(memoryOf(4) > 2 * memoryOf(1));
      }),
      t.test('hybrid', async () => {
        const ran = await quick('hybrid', { rate: 20, steady: 2, rollout: { steps: [50, 100], stepTime: 1 } });
        for (const phase of ['1. before', '2. during', '3. after'])
          assertMeasured(ran, ['total', 'hostCpu'], 1, { phase });
        assert.deepEqual(
          [ran.means('shifted', { phase: '1. before' }), ran.means('shifted', { phase: '3. after' })],
          [[0], [100]],
        );
        assert.deepEqual(new Set(ran.means('errors')), new Set([0]));
      }),
      t.test('saturation', async () => {
        const ran = await quick('saturation', { rates: [20, 40, 80], step: 0.5 });
        assertMeasured(ran, ['deliveredShare', 'hostCpu'], 6);
      }),
      t.test('a build that fails is reported beside one that works, with an outside load command', async () => {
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
      }),
      t.test('an edge that is too slow for its rounds is reported, with the remedy', async () => {
        const ran = await run(
          `kind: elasticity
builds:
  core: {runtime: process, command: ${JSON.stringify(GUEST)}, health: tcp}
  slow: {runtime: process, command: [sleep, '60'], health: tcp}
edges: slow
predictors: sarima
quick: {pattern: [2, 2], season: 2, rounds: 2, capacity: 1, period: 1}
`,
          '--quick',
        );
        assert.deepEqual([ran.code, ran.means('ready'), ran.means('firstEdge')], [0, [1, 1], []], ran.stderr);
        assert.match(ran.report, /No edge became ready while it was wanted.*Lengthen the period/);
      }),
    ]),
  );

  await t.test('a bad scenario is refused with its line, before anything starts', async () => {
    const { out, args } = argsFor('kind: density\nhosts: [local-1, nowhere]\n', []);
    const { code, stderr } = await runCommand(args);
    assert.match(stderr, /^[^\n]*mine\.yaml cannot run: hosts\.1 \(line 2\) names nowhere[^\n]*\n$/);
    assert.deepEqual([code, existsSync(out)], [1, false]);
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
