import assert from 'node:assert/strict';
import { test } from 'node:test';
import { statsOf, studentT95, summarize } from '../../evaluation/experiment/results/summary.ts';
import { summaryText } from '../../evaluation/experiment/results/text.ts';
import { everyKind, failedRun, figureOf, resultOf, runOf } from './made-up-results.ts';

const near = (actual, expected) => assert.ok(Math.abs(actual - expected) < 5e-4, `${actual} is not ${expected}`);
const textOf = (result) => summaryText(summarize(result), result.figures);

test('Student’s t agrees with the printed tables', () => {
  const table = { 1: 12.706, 2: 4.303, 3: 3.182, 4: 2.776, 9: 2.262, 29: 2.045, 120: 1.98, 1000: 1.962 };
  for (const [degrees, value] of Object.entries(table)) near(studentT95(Number(degrees)), value);
});

test('statistics are those of a sample, and one value has no spread', () => {
  const { sd, ci95, ...rest } = statsOf([9, 4, 2, 4, 5, 7, 4, 5]);
  assert.deepEqual(rest, { n: 8, mean: 5, median: 4.5, q1: 4, q3: 5.5, min: 2, max: 9 });
  near(sd, Math.sqrt(32 / 7));
  near(ci95[0], 3.2125);
  near(ci95[1], 6.7875);
  assert.deepEqual(statsOf([3]), { n: 1, mean: 3, median: 3, q1: 3, q3: 3, min: 3, max: 3, sd: null, ci95: null });
});

test('warm-ups and failed runs are on record, but in no statistic', () => {
  const [nginx, flask] = [{ build: 'nginx' }, { build: 'flask' }];
  const runs = [
    runOf(nginx, { cpu: 100 }, { repetition: 0, warnings: ['Busy.'] }),
    failedRun(nginx, { repetition: 0 }),
    runOf(nginx, { cpu: 1 }, { warnings: ['Busy.'] }),
    runOf(nginx, { cpu: 3 }),
    runOf(nginx, { cpu: 100 }, { error: 'Interrupted.' }),
    failedRun(flask),
  ];
  const summary = summarize(resultOf(runs, { planned: 9 }));
  assert.deepEqual(summary.runs, { planned: 9, done: 3, failed: 3 });
  assert.deepEqual(summary.failures[2], { number: 6, repetition: 1, condition: flask, error: 'It never answered.' });
  assert.deepEqual(summary.warnings, ['Busy.']);
  assert.deepEqual(summary.points, [
    { labels: flask, failed: 1, metrics: {} },
    { labels: nginx, failed: 1, metrics: { cpu: statsOf([1, 3]) } },
  ]);
});

test('a run gives one value to each point, whatever the order of its labels', () => {
  const measure = (batch, values) => ({ labels: { batch }, values });
  const first = [measure(10, { cpu: 1 }), measure(10, { cpu: 3 }), measure(2, { cpu: 5, download: Number.NaN })];
  const { points } = summarize(
    resultOf([
      runOf({ build: 'a', size: 1 }, undefined, { measures: first }),
      runOf({ size: 1, build: 'a' }, undefined, { measures: [measure(10, { cpu: 4, download: undefined })] }),
    ]),
  );
  assert.deepEqual(
    points.map(({ labels, metrics }) => [labels.batch, metrics]),
    [
      [2, { cpu: statsOf([5]) }],
      [10, { cpu: statsOf([2, 4]) }],
    ],
  );
});

test('the terminal gets means by series, failures, and nothing that could steer it', () => {
  const runs = [
    ...[1, 2, 3].map((cpu) => runOf({ build: 'nginx', size: 5 }, { cpu })),
    failedRun({ build: 'nginx', size: 20 }, { error: 'Bad\u001b[2J\nthing.' }),
  ];
  const figures = [figureOf('bars', ['cpu'], 'size'), figureOf('boxes', ['cpu'], 'size')];
  assert.deepEqual(textOf(resultOf(runs, { figures, interrupted: true })).split('\n'), [
    'trial: 3 of 4 runs done, 1 failed, in 10 min. Interrupted.',
    'Failed: Run 4 (Build: nginx, Content size: 20 MB; repetition 1): Bad [2J thing.',
    '',
    'CPU (%)',
    '  Content size (MB)       5      20',
    '  nginx              2 ±2.5  failed',
    '',
    'Figures are means over runs. ± is the 95% interval.',
  ]);
});

test('the terminal gets at most 30 lines, no time series, and emulated timings apart', () => {
  const { elasticity, deployment } = everyKind();
  assert.match(textOf(elasticity), /Batch .*The rest is in report\.html/s);
  assert.doesNotMatch(textOf(elasticity), /CPU/);
  assert.match(textOf(deployment), /process.*timed under emulation.*clickos/s);
  const runs = Array.from({ length: 50 }, (_, index) => runOf({ build: `b${index}`, size: 1 }, { cpu: 1 }));
  const long = textOf(resultOf(runs, { figures: [figureOf('bars', ['cpu'], 'size')] }));
  assert.equal(long.split('\n').length, 30);
  assert.match(long, /The rest is in report\.html\.$/);
});
