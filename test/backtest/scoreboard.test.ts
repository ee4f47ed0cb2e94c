import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { Backlog, GRACE_MS } from '../../evaluation/backtest/replay.ts';
import { MOST_PREDICTORS, rank, Scoreboard } from '../../evaluation/backtest/scoreboard.ts';

const service = { name: 'web', capacity: 10, replicas: { min: 1, max: 100 } };
const RULES = { sizing: { service, policy: {} }, order: 'goal', goal: 0.01, warmUp: 0 };
const HOUR = 3600;

/** What each predictor says after each interval. A null demand is a gap, and an undefined forecast is not sent. */
function entries(demands, predictors, start = 0) {
  return demands.flatMap((demand, row) =>
    Object.entries(predictors).flatMap(([name, predict]) => {
      const payload = demand === null ? undefined : predict(row);
      const counted = { time: (start + row) * HOUR * 1000, interval: HOUR, demand };
      return payload === undefined ? [] : [[name, counted, { payload }]];
    }),
  );
}

function scored(list, rules = {}) {
  const board = new Scoreboard({ ...RULES, ...rules });
  for (const entry of list) board.add(...entry);
  board.finish();
  return board;
}

test('each forecast is scored against the demand that then came', () => {
  const demands = [10, 30, 20, 50];
  const board = scored(entries(demands, { last: (row) => demands[row], oracle: (row) => demands[row + 1] ?? 0 }));
  assert.deepEqual(board.ranking(), [
    { predictor: 'oracle', error: 0, unserved: 0, instanceHours: 10, missed: 0, silent: false },
    { predictor: 'last', error: 0.6, unserved: 0.5, instanceHours: 6, missed: 0, silent: false },
  ]);
});

test('nothing is scored across a gap, or in the warm-up', () => {
  const list = entries([10, 10, null, 90, 90, 90], { ten: () => 10 });
  assert.equal(scored(list).intervals, 3);
  assert.equal(scored(list, { warmUp: 1 }).intervals, 2);
});

test('damping costs the instance time that it would in the optimizer', () => {
  const demands = [50, 10, 10, 10];
  const policy = { damping: { holdSeconds: 2 * HOUR, margin: 0 } };
  const board = scored(entries(demands, { last: (row) => demands[row] }), { sizing: { service, policy } });
  assert.equal(board.ranking()[0].instanceHours, 5 + 5 + 1);
});

test('observed demand stands in for a missing or unusable forecast, and its predictor goes last', () => {
  const predictors = { wasteful: () => 90, text: () => 'lots', gone: (row) => (row === 0 ? 10 : undefined) };
  const board = scored(entries(Array(21).fill(10), predictors));
  const shown = board.ranking().map(({ predictor, missed, silent }) => [predictor, missed, silent]);
  assert.deepEqual(shown, [
    ['wasteful', 0, false],
    ['gone', 19, true],
    ['text', 20, false],
  ]);
});

test('when a predictor joins, all are scored from there', () => {
  const board = scored(entries(Array(20).fill(10), { late: (row) => (row < 15 ? undefined : 10), old: () => 10 }));
  const [first, second] = board.ranking();
  assert.ok(board.intervals <= 5);
  assert.deepEqual([first.instanceHours, second.instanceHours], [board.intervals, board.intervals]);
});

test('the order of arrival, within a few intervals, changes no score', async () => {
  const row = fc.record({ demand: fc.option(fc.nat(200)), delays: fc.tuple(fc.nat(5), fc.nat(5)) });
  await fc.assert(
    fc.asyncProperty(fc.array(row, { maxLength: 60, size: 'max' }), async (rows) => {
      const demands = [5, ...rows.map(({ demand }) => demand)];
      const [a, b, ...rest] = entries(demands, { a: (i) => demands[i], b: (i) => (i * 37) % 90 });
      const arrival = ([name, { time }]) => time / HOUR / 1000 + rows[time / HOUR / 1000 - 1].delays[+(name === 'b')];
      const shuffled = rest.toSorted((x, y) => arrival(x) - arrival(y));
      assert.deepEqual(scored([a, b, ...shuffled]).ranking(), scored([a, b, ...rest]).ranking());
    }),
    { seed: 20 },
  );
});

test('scoring goes on after the clock steps back', () => {
  const [before, after] = [1000, 0].map((start) => entries(Array(30).fill(10), { ten: () => 10 }, start));
  assert.ok(scored([...before, ...after]).intervals >= 45);
});

test('with no capacity, only the error is scored', () => {
  const [standing] = scored(entries([10, 10], { low: () => 5 }), { sizing: undefined }).ranking();
  assert.deepEqual([standing.error, standing.unserved, standing.instanceHours], [0.5, null, null]);
});

test('the cheapest that meets the goal leads, unless the ranking is by error', () => {
  const standings = [
    ['starves', 0.1, 0.2, 1],
    ['wastes', 0.4, 0, 9],
    ['short', 0.2, 0.05, 2],
    ['fits', 0.3, 0.011, 5],
  ].map(([predictor, error, unserved, instanceHours]) => ({ predictor, error, unserved, instanceHours, missed: 0 }));
  const names = (order) => rank(standings, 10, order, 0.01).map(({ predictor }) => predictor);
  assert.deepEqual(names('goal'), ['fits', 'wastes', 'short', 'starves']);
  assert.deepEqual(names('error'), ['starves', 'short', 'fits', 'wastes']);
});

test('predictors past the limit are refused', () => {
  const many = Object.fromEntries(Array.from({ length: MOST_PREDICTORS + 1 }, (_, i) => [i, () => 1]));
  assert.throws(() => scored(entries([1], many)), /64 predictors at most/);
});

test('a node that drops a message is waited for once, and again after it answers late', () => {
  const backlog = new Backlog();
  const handle = (row, now) => {
    backlog.received('filter', row, now, false);
    backlog.finished('filter', row, now);
    return backlog.wait(now)?.node;
  };
  assert.equal(handle(0, 0), 'filter');
  assert.equal(backlog.wait(GRACE_MS), undefined);
  assert.equal(handle(1, GRACE_MS), undefined);
  backlog.answered('filter', 1, GRACE_MS);
  assert.equal(handle(2, GRACE_MS), 'filter');
});
