import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { localAgent, settled, startBench } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { seriesIn } from '../support/metrics.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { run } from './harness/command.ts';
import { requirePrograms } from './harness/requirements.ts';

test('promtool accepts the metrics of an empty and of a working fleet, and the manual lists just those', async (t) => {
  requirePrograms('promtool');
  const flags = ['--data-dir', scratchDir(), '--port', 0, '--dns-port', 0, '--interval', 0.5];
  const { editorUrl } = (await launch(t, ['start', ...flags])).started;
  const scrape = async () => (await fetch(`${editorUrl}metrics`)).text();
  const check = (input) => run('promtool', ['check', 'metrics'], { input });
  const accepted = { code: 0, stdout: '', stderr: '' };
  assert.deepEqual(await check(await scrape()), accepted);

  const agent = await localAgent();
  t.after(() => agent.close({ removeInstances: true }));
  const client = new Client(editorUrl);
  await client.addHost({ url: agent.url, token: agent.token });
  await client.apply(guestService());
  const text = await until('it has a forecast and knows its use', async () => {
    const text = await scrape();
    return ['service_forecast', 'instances_memory_bytes'].every((name) => text.includes(`\nedgetide_${name}{`)) && text;
  });
  assert.deepEqual(await check(text), accepted);
  assert.notEqual((await check(`${text}\nedgetide_broken{ 1\n`)).code, 0);

  const served = [...text.matchAll(/^# TYPE (edgetide_\w+)/gm)].map(([, name]) => name);
  const [table] = /^\| Metric .*?\n\n/ms.exec(readFileSync(packagePath('docs/reference/metrics.md'), 'utf8'));
  const listed = table.split('\n').flatMap((row) => row.split('|')[1]?.match(/(?<=`)\w+(?=`)/g) ?? []);
  assert.deepEqual(listed.sort(), served.sort());
});

test('the manual’s alert fires for a service whose only host is lost, and not before', async (t) => {
  requirePrograms('promtool');
  const bench = await startBench(t);
  await bench.fleet.apply(guestService());
  await settled(bench.fleet, 1);
  const before = seriesIn(String(await bench.fleet.metrics.encoded(true)));
  const restart = await bench.stopAgent('a');
  await until('the host is lost', () => bench.fleet.hosts.get('a').state === 'unreachable');
  const after = seriesIn(String(await bench.fleet.metrics.encoded(true)));
  await restart();

  const [expr] = /^edgetide_service_instances\{.*/m.exec(
    readFileSync(packagePath('docs/reference/metrics.md'), 'utf8'),
  );
  const scrapes = {
    interval: '1m',
    input_series: [...before]
      .filter(([series]) => /^edgetide_service_\w*instances/.test(series))
      .map(([series, value]) => ({ series, values: `${value} ${after.get(series)}` })),
    promql_expr_test: [
      { expr: `count(${expr})`, eval_time: '0m', exp_samples: [] },
      { expr: `count(${expr})`, eval_time: '1m', exp_samples: [{ labels: '{}', value: 1 }] },
    ],
  };
  const file = join(scratchDir(), 'alert.json');
  writeFileSync(file, JSON.stringify({ tests: [scrapes] }));
  const { code, stdout, stderr } = await run('promtool', ['test', 'rules', file]);
  assert.equal(code, 0, stdout + stderr);
});
