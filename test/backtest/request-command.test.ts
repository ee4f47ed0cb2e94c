import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { runCommand } from '../cli/in-process.ts';
import { scratchDir } from '../support/scratch.ts';
import { minutely, START } from './trace-helpers.ts';

const dir = scratchDir();
function fileOf(name, lines) {
  writeFileSync(join(dir, name), lines.join('\n'));
  return join(dir, name);
}
// Every ten seconds for ten minutes, four requests come together, and each takes 0.6 s.
const rows = Array.from({ length: 240 }, (_, i) => `${new Date(START + (i >> 2) * 10_000 + 1).toISOString()},/a,600`);
const requests = fileOf('requests.csv', ['time,path,duration_ms', ...rows]);
const counts = fileOf('counts.csv', ['time,requests', ...minutely(Array(20).fill(60))]);
const backtest = (...words) => runCommand(['backtest', ...words]);
const jsonOf = async (...words) => JSON.parse((await backtest(...words, '--json')).stdout);

test('single requests score as worked out by hand', async () => {
  const fixed = [requests, '--policy', 'fixed', '--count', '1', '--train', '0'];
  for (const work of [
    ['--work-column', 'duration'],
    ['--work', '0.6'],
    ['--busy', '0.24'],
  ]) {
    const { requests: played, runs } = await jsonOf(...fixed, ...work);
    const [{ late, p99Wait, instanceHours, cost, startsPerMinute }] = runs;
    const figures = [played, late, p99Wait, instanceHours * 3600, cost, startsPerMinute];
    assert.deepEqual(
      figures.map((figure) => Number(figure.toFixed(2))),
      [240, 0.5, 1.8, 590, 1, 0],
    );
  }
  assert.equal((await jsonOf(...fixed, '--work', '0.6', '--concurrency', '2')).runs[0].late, 0);
});

test('the table, the plan and the report give each policy’s figures', async () => {
  const [plan, report] = [join(dir, 'plan.csv'), join(dir, 'report.html')];
  const { stdout } = await backtest(requests, '--work', '0.6', '--startup', '0.2', '--plan', plan, '--report', report);
  assert.match(
    stdout,
    /LATE +P99 WAIT +INSTANCE HOURS +COST +STARTS\/MIN +COST AT 1%\nauto .*\nhpa .*\nknative .*\nfixed /,
  );
  assert.match(
    readFileSync(plan, 'utf8'),
    /^timestamp,demand,auto@0.01,hpa@0.8,knative@0.7,fixed@1\n\S+,12,[\d.]+,1,[\d.]+,1\n/,
  );
  const page = readFileSync(report, 'utf8');
  assert.match(page, /Late.*99th percentile of waits.*Starts a minute.*Cost at 1% late.*50\.00% late/s);
  assert.doesNotMatch(page, /unserved|NaN|undefined|as soon as they are ordered/i);
});

test('--capacity makes it a replay of counts, where knative runs if it is named', async () => {
  const { runs } = await jsonOf(requests, '--capacity', '4', '--policy', 'fixed', 'knative');
  assert.deepEqual(
    runs.map(({ unserved, late }) => [unserved, late]),
    [
      [0, undefined],
      [0, undefined],
    ],
  );
  assert.ok(runs[1].cost > 1.5 && runs[1].cost < 1.7, String(runs[1].cost));
});

test('--poisson plays counts, the same for one seed', async () => {
  const [one, again, other] = [
    await jsonOf(counts, '--poisson'),
    await jsonOf(counts, '--seed', '1'),
    await jsonOf(counts, '--seed', '2'),
  ];
  assert.ok(Math.abs(one.requests - 1200) < 120);
  assert.deepEqual(again, one);
  assert.notDeepEqual(other, one);
});

for (const [words, complaint] of [
  [[counts], /holds counts.*--capacity.*--poisson/],
  [[counts, '--work-column', 'requests'], /not a table of requests/],
  [[requests, '--policy', 'ema'], /ema needs --capacity/],
  [[requests, '--warm', '1'], /no warm instances/],
  [[requests, '--capacity', '4', '--work', '1'], /--work.*cannot be used with.*--capacity/],
  [[requests, '--work', '3600', '--max', '1'], /long past the trace’s end/],
  [[fileOf('huge.csv', ['9000000']), '--poisson'], /limit to replay singly is 5000000/],
]) {
  test(`refuses with ${complaint}`, async () => {
    const { code, stdout, stderr } = await backtest(...words);
    assert.deepEqual([code, stdout], [1, '']);
    assert.match(stderr, complaint);
  });
}
