import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../lib/support/paths.ts';
import { startDemo } from '../cli/demo-driver.ts';
import { BIN, follow } from '../support/command.ts';
import { GUEST } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { assertMeasured, outputsIn } from './outputs.ts';
import { runnerFor } from './running.ts';

test('experiments against the demo', async (t) => {
  const demo = await startDemo(t, ['--load', 'none']);
  const { editorUrl } = demo.started;
  const services = async () => (await demo.client.status()).services.map(({ name }) => name);
  const { argsFor, run } = runnerFor(editorUrl);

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

  await t.test('an edge that is too slow for its rounds is reported, with the remedy', async () => {
    const ran = await run(
      `kind: elasticity
builds:
  core: {runtime: process, command: ${JSON.stringify(GUEST)}, health: tcp}
  slow: {runtime: process, command: [sleep, '60'], health: tcp}
edges: slow
predictors: sarima
quick: {pattern: [2, 2], season: 2, rounds: 2, capacity: 1, period: 2}
`,
      '--quick',
    );
    assert.deepEqual([ran.code, ran.means('ready'), ran.means('firstEdge')], [0, [1, 1], []], ran.stderr);
    assert.match(ran.report, /No edge became ready while it was wanted.*Lengthen the period/);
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
