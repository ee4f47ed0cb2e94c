import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { closeUps, columnsOf } from '../../evaluation/backtest/report/columns.ts';
import { costAxis, unservedAxis } from '../../evaluation/backtest/report/curves.ts';
import { timelineAxes } from '../../evaluation/backtest/report/timelines.ts';
import { reportHtml } from '../../evaluation/backtest/report.ts';
import { POLICY_NAMES } from '../../evaluation/backtest/result.ts';
import { logValues, timeAxis } from '../../evaluation/charts/axis.ts';

const START = Date.UTC(2024, 2, 1);

function runOf(policy, counts = [], score = {}) {
  const full = { unserved: 0, instanceHours: 1, warmHours: 0, cost: 1, changes: 0, ...score };
  return { policy, setting: 1, words: 'goal 1%', counts: Int32Array.from(counts), score: full };
}

/** One instance serves 10, and two run throughout. */
function backtestOf(demands, { timed = true, ...rest } = {}) {
  const rows = demands.map((demand, row) => (timed ? { time: START + row * 60_000, demand } : { demand }));
  const runs = [
    runOf(
      'auto',
      demands.map(() => 2),
    ),
  ];
  return {
    trace: { rows, notes: [] },
    interval: 60,
    capacity: 10,
    firstScored: 0,
    runs,
    sweep: [],
    notes: [],
    ...rest,
  };
}

const steady = (length, changes = {}) => Object.assign(new Array(length).fill(10), changes);
const wholeOf = (backtest) => ({ from: 0, to: backtest.trace.rows.length });
const textOf = (backtest) =>
  reportHtml(backtest, 'Title')
    .replace(/<style>.*<\/style>/s, '')
    .replace(/<[^>]*>/g, ' ')
    .replace(/\s+/g, ' ');

test('the table gives each score, and warm time only when there is some', () => {
  const score = { unserved: 0.0123, instanceHours: 1234.4, cost: 1.5, changes: 42 };
  const withScore = (score) => textOf(backtestOf([1], { runs: [runOf('auto', [1], score)] }));
  assert.match(withScore(score), /Changes auto goal 1% 1\.23% 1,234 1\.50× 42 /);
  assert.match(withScore({ ...score, warmHours: 7 }), /Warm hours auto goal 1% 1\.23% 1,234 1\.50× 42 7 /);
});

test('cost at 1% is interpolated on the frontier, or said to be out of reach', () => {
  const sweep = [
    runOf('auto', [], { unserved: 0.04, cost: 1 }),
    runOf('auto', [], { unserved: 0.011, cost: 9 }),
    runOf('auto', [], { unserved: 0, cost: 2 }),
    runOf('ema', [], { unserved: 0.03, cost: 1 }),
    runOf('hpa', [], { unserved: 0.005, cost: 1.6 }),
    runOf('oracle', [], { unserved: 0, cost: 1 }),
  ];
  const text = textOf(backtestOf([1], { runs: [runOf('auto', [1]), runOf('ema', [1])], sweep }));
  assert.match(text, /0 1\.75× ema .* never gets there \(3\.00% at best\)/);
  assert.match(text, /cheapest first: hpa 1\.60×, auto 1\.75×\./);
});

test('the title, settings and notes stay text, and nothing is fetched or run', () => {
  const markup = '</title><script src="x">&amp;';
  const html = reportHtml(
    backtestOf([1], { notes: [markup], runs: [{ ...runOf('auto', [1]), words: markup }] }),
    markup,
  );
  assert.ok(html.includes('<li>&#60;/title&#62;&#60;script src=&#34;x&#34;&#62;&#38;amp;</li>'));
  assert.doesNotMatch(html, /<script|src="|href="(?!data:)|url\(|@import|https?:/);
});

test('a note that the backtest repeats from the trace is given once', () => {
  const backtest = backtestOf([1], { notes: ['Two gaps.', 'No delay.'] });
  backtest.trace.notes = ['Two gaps.'];
  assert.match(textOf(backtest), /Notes Two gaps\. No delay\. $/);
});

test('thinning keeps a spike, a slight shortfall and a gap of one row each', () => {
  const backtest = backtestOf(steady(100_000, { 100: 99, 30000: 5000, 60000: 21, 90000: null }), { firstScored: 500 });
  const columns = columnsOf(backtest, backtest.runs[0], wholeOf(backtest));
  assert.deepEqual(
    columns.filter(({ unserved }) => unserved > 0).map(({ peak }) => peak),
    [5000, 21],
  );
  assert.deepEqual(
    columns.filter(({ gaps }) => gaps > 0).map(({ left, demand }) => [left, demand]),
    [[0.9, 10]],
  );
});

test('the capacity line breaks at a gap', () => {
  const html = reportHtml(backtestOf([10, null, null, 10]), 'Title');
  assert.match(html, /d="M0 \d+H250M750 \d+H1000"/);
  assert.match(html, /gap in the trace/);
});

test('the longest trace makes a small file', () => {
  const demands = Array.from({ length: 1_100_000 }, (_, row) => (row * 7919) % 101);
  const run = runOf(
    'auto',
    demands.map((_, row) => 1 + (row % 9)),
  );
  const runs = POLICY_NAMES.map((policy) => ({ ...run, policy }));
  assert.ok(reportHtml(backtestOf(demands, { runs }), 'Title').length < 500_000);
});

test('neither a huge spike nor huge head-room flattens the demand', () => {
  const backtest = backtestOf(steady(1000, { 500: 1e6 }), { runs: [runOf('fixed', new Array(1000).fill(50))] });
  const columns = columnsOf(backtest, backtest.runs[0], wholeOf(backtest));
  assert.ok(timelineAxes(backtest, wholeOf(backtest), columns).top < 30);
  assert.match(textOf(backtest), /peaks at 1,000,000 .* off the chart .* capacity reaches 500/);
});

test('the close-up holds the worst scored shortfall, or else the highest demand', () => {
  for (const [demand, heading] of [
    [50, 'The worst shortfall'],
    [15, 'The highest demand'],
  ]) {
    const [first, ordinary] = closeUps(backtestOf(steady(2000, { 10: 900, 1500: demand }), { firstScored: 500 }));
    assert.deepEqual(first, { heading, from: 1455, to: 1545 });
    assert.ok(ordinary.from >= 500 && (ordinary.to <= first.from || ordinary.from >= first.to));
  }
});

test('the axis has times, or row numbers for a trace without them', () => {
  assert.match(textOf(backtestOf(steady(120))), / 1 Mar 00:30 01:00 01:30 02:00 /);
  assert.match(textOf(backtestOf(steady(100), { timed: false })), /Rows 1 to 100.* 20 40 60 80 100 /);
});

test('the curves have room for no unserved demand, and for every cost that is compared', () => {
  const scores = [
    { unserved: 0, cost: 5000 },
    { unserved: 1e-7, cost: 60 },
    { unserved: 0.9, cost: 0.2 },
  ];
  const [none, little, most] = scores.map(({ unserved }) => unservedAxis(scores).scale(unserved));
  assert.ok(0 < none && none < little && little < most && most < 1);
  const { scale } = costAxis(scores, [1, 60]);
  assert.ok(scale(1) > 0 && scale(60) < 1 && scale(2) - scale(1) > 0.1);
});

test('the report says when a start-up delay leaves more unserved than the charts show', () => {
  const withScore = (unserved) => textOf(backtestOf([40], { runs: [runOf('auto', [2], { unserved })] }));
  assert.doesNotMatch(withScore(0.5), /as soon as they are ordered/);
  assert.match(withScore(0.75), /as soon as they are ordered/);
});

test('no trace, however short or empty, puts a non-number in the page', async () => {
  const demands = fc.array(fc.oneof(fc.constantFrom(0, null, 0.001), fc.nat()), {
    minLength: 1,
    maxLength: 500,
    size: 'max',
  });
  const score = fc.record({ unserved: fc.constantFrom(0, 1e-9, 0.01, 1), cost: fc.constantFrom(0, 1, 1.01, 1e6) });
  const property = fc.asyncProperty(
    demands,
    fc.boolean(),
    fc.nat(100),
    fc.array(score),
    async (demands, timed, percent, scores) => {
      const sweep = scores.map((score) => runOf('auto', [], score));
      const firstScored = Math.floor((demands.length * percent) / 100);
      assert.doesNotMatch(
        reportHtml(backtestOf(demands, { timed, firstScored, sweep }), 'Title'),
        /NaN|Infinity|∞|undefined/,
      );
    },
  );
  const examples = [
    [[5], true, 0, []],
    [[0], false, 100, []],
    [new Array(500).fill(0), true, 25, []],
  ];
  await fc.assert(property, { seed: 20, examples });
});

test('a time axis of any length has three to six labels, and neighbours differ', () => {
  for (let span = 10_000; span < 1e12; span *= 1.1) {
    const labels = timeAxis(START + 777, START + 777 + span).ticks.map(({ label }) => label);
    const differ = labels.every((label, index) => label !== labels[index - 1]);
    assert.ok(labels.length >= 3 && labels.length <= 6 && differ, `${span}: ${labels}`);
  }
});

test('a log axis has round values in every decade', () => {
  assert.deepEqual(logValues(1, 128), [1, 2, 5, 10, 20, 50, 100]);
  assert.deepEqual(logValues(0.9, 6), [1, 1.5, 2, 3, 5]);
  assert.deepEqual(logValues(0.9, 2), [1, 1.2, 1.4, 1.6, 1.8, 2]);
});
