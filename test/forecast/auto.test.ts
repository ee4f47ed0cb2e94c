import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { mean } from 'simple-statistics';
import { paperCycle } from '../../evaluation/experiment/load.ts';
import { createAuto } from '../../lib/forecast/auto.ts';
import { loadOver, stepsToCover } from '../../lib/forecast/predictor.ts';
import { extendSeries, startSeries } from '../../lib/forecast/series.ts';
import { demandAt } from '../../lib/model/spread.ts';
import { checkSpread } from '../../lib/optimizer/forecast-check.ts';
import { poisson, seeded } from '../support/random.ts';
import { listOf, noisyAt } from './helpers.ts';

const MONDAY = Date.UTC(2025, 2, 3);

/** The forecast that was made for each value, from those before it. A null is a gap. */
async function follow(values, { interval = 30, timeZone = 'UTC', steps = 1 } = {}) {
  const auto = createAuto(timeZone);
  let series = startSeries(auto);
  const forecasts = [];
  for (const [row, value] of values.entries()) {
    forecasts.push(await auto.forecast(series.model, steps));
    if (value !== null)
      series = await extendSeries(auto, series, [{ value, time: MONDAY + row * interval * 1000, interval }]);
  }
  return Object.assign(forecasts, { state: series.model });
}

function noisy(length, meanAt, seed = 1) {
  const random = seeded(seed);
  return Array.from({ length }, (_, row) => poisson(meanAt(row), random));
}

const errorOver = (forecasts, values, from, to = values.length) =>
  mean(values.slice(from, to).map((value, i) => Math.abs(forecasts[from + i].values[0] - value)));

test('on the paper’s cycle it is exact from the fifth cycle on, and sure of it, without being told the season', async () => {
  for (const before of [[], [0, 0, 0, 0, 37]]) {
    const cycle = [...paperCycle(200)];
    const forecasts = (await follow([...before, ...cycle])).slice(before.length + 40);
    assert.deepEqual(
      forecasts.map(({ values }) => values[0]),
      cycle.slice(40),
    );
    assert.deepEqual(
      forecasts.map(({ spread }) => spread.demands),
      cycle.slice(40).map((value) => [value]),
    );
    assert.deepEqual(forecasts.at(-1).seasons, ['every 10']);
  }
});

test('a gap does not shift a cycle’s phase', async () => {
  const cycle = [...paperCycle(400)];
  const forecasts = await follow(
    cycle.map((value, row) => ((row > 52 && row < 56) || (row > 100 && row < 218) ? null : value)),
  );
  for (const row of [57, 58, 60, 219, 220, 227]) assert.equal(forecasts[row].values[0], cycle[row], `row ${row}`);
});

test('it finds a short season under noise', async () => {
  const values = noisy(600, (row) => (row % 17 < 12 ? 200 : 40));
  const forecasts = await follow(values);
  assert.deepEqual(forecasts.at(-1).seasons, ['every 17']);
  // The noise alone is about 10, and the last value would be off by 30.
  assert.ok(errorOver(forecasts, values, 300) < 15, `${errorOver(forecasts, values, 300)}`);
});

test('it finds the day and the week, and sees a rise before it comes', async () => {
  const [day, week] = [288, 7 * 288];
  const isOpen = (row) => row % day >= 108 && row % day < 204 && row % week < 5 * day;
  const forecasts = await follow(
    noisy(3 * week, (row) => (isOpen(row) ? 300 : 30)),
    { interval: 300 },
  );
  assert.deepEqual([forecasts[4 * day].seasons, forecasts.at(-1).seasons.at(-1)], [['daily'], 'weekly']);
  const atOpening = (dayOfWeek) => forecasts[2 * week + dayOfWeek * day + 108].values[0];
  assert.ok(atOpening(3) > 1.5 * atOpening(6), `Thursday ${atOpening(3)}, Sunday ${atOpening(6)}`);
});

test('the day follows the time zone through a change of clocks', async () => {
  // New York's clocks go forward on day 6. The rush is at nine by those clocks, which is 14:00 UTC and then 13:00.
  const values = noisy(8 * 48, (row) => (row % 48 === (row < 6 * 48 ? 28 : 26) ? 400 : 40));
  const rush = async (timeZone) => (await follow(values, { interval: 1800, timeZone }))[6 * 48 + 26].values[0];
  const [local, utc] = [await rush('America/New_York'), await rush('UTC')];
  assert.ok(local > 120 && utc < 80, `${local} and ${utc}`);
});

for (const [before, after] of [
  [50, 1000],
  [1000, 50],
]) {
  test(`it notices a shift from ${before} to ${after}, and recovers`, async () => {
    const values = noisy(1400, (row) => (row < 1000 ? before : after));
    const forecasts = await follow(values);
    const noticed = forecasts.flatMap(({ note }, row) => (note === 'the level has changed' ? row : []));
    assert.ok(noticed[0] > 1000 && noticed[0] <= 1006 && noticed.at(-1) < 1020, String(noticed));
    assert.ok(
      errorOver(forecasts, values, 1008, 1030) < 1.5 * Math.sqrt(after),
      `${errorOver(forecasts, values, 1008, 1030)}`,
    );
    assert.ok(demandAt(forecasts.at(-1).spread, 0.05) < after + 4 * Math.sqrt(after));
  });
}

test('one spike is no change of level', async () => {
  const forecasts = await follow(noisy(600, (row) => (row === 500 ? 3000 : 50)));
  assert.ok(Math.abs(forecasts[530].values[0] - 50) < 15, `${forecasts[530].values}`);
});

test('its spread is exceeded as often as it says', async () => {
  const values = noisy(6000, (row) => 100 + 80 * Math.sin(row / 150));
  const forecasts = await follow(values);
  for (const chance of [0.5, 0.2, 0.05]) {
    const share = mean(
      values.slice(500).map((value, i) => Number(value > demandAt(forecasts[500 + i].spread, chance))),
    );
    assert.ok(Math.abs(share / chance - 1) < 0.2, `${share} for ${chance}`);
  }
});

test('it looks as far ahead as an instance takes to start', async () => {
  assert.deepEqual(
    [0, 0.4, 3, 4, 30, 34, 1e6].map((seconds) => stepsToCover(seconds, 30)),
    [1, 1, 1, 2, 2, 3, 60],
  );
  const forecasts = await follow([...paperCycle(60)], { steps: 3 });
  assert.deepEqual(forecasts.slice(56).map(loadOver), [100, 20, 100, 100]);
});

test('its spread widens with the horizon where errors carry on', async () => {
  const random = seeded(5);
  const walk = [10_000];
  while (walk.length < 1500) walk.push((Math.sqrt(walk.at(-1)) + 4 * (random() - 0.5)) ** 2);
  const { state } = await follow(walk);
  const width = async (steps) => {
    const { spread } = await createAuto().forecast(state, steps);
    return demandAt(spread, 0.05) - demandAt(spread, 0.5);
  };
  const ratio = (await width(9)) / (await width(1));
  assert.ok(ratio > 2 && ratio < 4, `nine steps of a random walk should be three times as wide, not ${ratio}`);
});

test('whatever comes, forecasts are finite, spreads are valid, and the state is plain data that is never changed', async () => {
  const value = fc.oneof(fc.nat(5), fc.nat(500), fc.constantFrom(0, 1e-300, 0.5, Number.MAX_SAFE_INTEGER, null));
  const stretches = fc.array(fc.tuple(value, fc.integer({ min: 1, max: 15 })), { maxLength: 25, size: 'max' });
  const property = fc.asyncProperty(stretches, fc.constantFrom(1, 3600, 86_400), async (rows, interval) => {
    const forecasts = await follow(
      rows.flatMap(([each, count]) => Array(count).fill(each)),
      { interval, steps: 3 },
    );
    for (const { values, spread } of forecasts) {
      assert.ok(values.every((each) => Number.isFinite(each) && each >= 0));
      if (spread) assert.deepEqual(checkSpread(spread, values[0]), spread);
    }
    const stored = JSON.stringify(forecasts.state);
    const auto = createAuto();
    const onwards = (state) => auto.forecast(auto.observe(auto.skip(state, 2), 7, state.next ?? undefined), 2);
    assert.deepEqual(await onwards(JSON.parse(stored)), await onwards(forecasts.state));
    assert.equal(JSON.stringify(forecasts.state), stored);
  });
  await fc.assert(property, { seed: 11, numRuns: 60 });
});

test('its state stops growing', async () => {
  const numbersIn = ({ state }) => JSON.stringify(state).split(',').length;
  const values = noisy(6000, (row) => 60 + 50 * Math.sin(row / 20));
  const [early, late] = [numbersIn(await follow(values.slice(0, 1000))), numbersIn(await follow(values))];
  assert.ok(late <= early + 130 && late < 4000, `${early} numbers, and then ${late}`);
});

test('learning a history at once gives the state that single steps give, and changes no earlier state', () => {
  const auto = createAuto('Europe/Athens');
  const observed = listOf(700, (i) => ({
    value: noisyAt(i) * (i < 400 ? 1 : 9),
    moment: { time: i * 6e5, interval: 600 },
  }));
  const inSteps = (some) => some.reduce((state, { value, moment }) => auto.observe(state, value, moment), auto.start());
  const early = inSteps(observed.slice(0, 300));
  const before = structuredClone(early);
  assert.deepEqual(auto.observeAll(early, observed.slice(300)), inSteps(observed));
  auto.skip(early, 5);
  assert.deepEqual(early, before);
});
