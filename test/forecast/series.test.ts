import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createEma } from '../../lib/forecast/ema.ts';
import type { Forecast, Predictor } from '../../lib/forecast/predictor.ts';
import { createSarima, parseSarimaOrder } from '../../lib/forecast/sarima.ts';
import type { FitRequest } from '../../lib/forecast/sarima-pool.ts';
import { extendSeries, type Sample, startSeries } from '../../lib/forecast/series.ts';
import { cycleAt, listOf, noisyAt, PROPERTY_RUNS, sarima } from './helpers.ts';

const seasonal = sarima('0,1,0', '0,1,0,10');
const ema = createEma(3);
const YEAR = 365 * 2880;

function at(index: number, value = cycleAt(index)): Sample {
  return { value, time: 1_800_000_000_000 + index * 30_000, interval: 30 };
}

async function after<State>(predictor: Predictor<State>, samples: Sample[], steps = 1): Promise<Forecast> {
  return predictor.forecast((await extendSeries(predictor, startSeries(predictor), samples)).model, steps);
}

test('a gap of any length keeps the season in phase', async () => {
  for (const missing of [...listOf(60, (index) => index), YEAR, YEAR + 3, 100 * YEAR + 7]) {
    const { values } = await after(seasonal, [...listOf(15, at), at(15 + missing)], 10);
    const expected = listOf(10, (step) => cycleAt(16 + missing + step));
    assert.deepEqual(values, expected);
  }
});

test('a gap is not taken for zero demand', async () => {
  assert.deepEqual((await after(ema, [at(0, 100), at(9, 20)])).values, [60]);
});

test('a sample with the same time as the last is ignored', async () => {
  assert.deepEqual((await after(ema, [at(0, 100), at(0, 20)])).values, [100]);
});

test('after the clock steps back, samples go on as the next ones', async () => {
  const stepped = [...listOf(15, at), at(3, cycleAt(15)), at(4, cycleAt(16))];
  assert.deepEqual(await after(seasonal, stepped, 10), await after(seasonal, listOf(17, at), 10));
});

test('a new interval length starts afresh', async () => {
  const forecast = await after(seasonal, [...listOf(15, at), { ...at(15, 8), interval: 3 }]);
  assert.deepEqual(forecast, { values: [8], training: true, note: 'training: 1 of 11 intervals' });
});

test('samples without a time are consecutive, also among timed ones', async () => {
  const mixed = listOf(16, (index) => (index % 3 === 0 ? at(index) : { value: cycleAt(index) }));
  assert.deepEqual(await after(seasonal, mixed, 10), await after(seasonal, listOf(16, at), 10));
});

test('only a seasonal predictor waits for the first request', async () => {
  const idle = [at(-9, 0), at(-2, 0)];
  assert.deepEqual(await after(seasonal, idle), { values: [0], training: true, note: 'training: 0 of 11 intervals' });
  assert.deepEqual((await after(seasonal, [...idle, ...listOf(10, at)])).values, [100]);
  assert.equal((await after(seasonal, [...idle, at(0), at(1, 0)])).note, 'training: 2 of 11 intervals');
  assert.deepEqual((await after(ema, [...idle, at(0)])).values, [50]);
});

test('training from a long history with many gaps takes three fits', async (t) => {
  const fit = t.mock.fn(async ({ steps }: FitRequest) => ({ values: listOf(steps, () => 50) }));
  const predictor = createSarima(parseSarimaOrder('0,1,1', '0,1,1,10'), { fit });
  const stored = listOf(2200, (index) => at(index, noisyAt(index))).filter((_, index) => index % 11 !== 5);
  await extendSeries(predictor, startSeries(predictor), stored);
  assert.equal(fit.mock.callCount(), 3);
});

test('a sample that would spoil the state is refused', async () => {
  const bad = [{ value: -1 }, { value: Number.NaN }, { value: 1, time: Infinity }, { value: 1, interval: 0 }];
  for (const sample of bad) await assert.rejects(after(ema, [sample]), { name: 'EdgetideError' });
});

test('state stays bounded, and is the same whether learned at once or stored as JSON after each sample', async () => {
  const sample = fc.record({
    value: fc.oneof(fc.nat(3), fc.double({ min: 0, max: 1e15, noNaN: true })),
    time: fc.option(
      fc.oneof(fc.nat(9), fc.nat(YEAR)).map((index) => index * 30_000),
      { nil: undefined },
    ),
    interval: fc.nat(40).map((draw) => (draw < 2 ? [3, undefined][draw] : 30)),
  });
  const predictors = fc.constantFrom<Predictor<unknown>>(ema, seasonal, sarima('0,2,0', '0,2,0,3'));
  await fc.assert(
    fc.asyncProperty(predictors, fc.array(sample, { maxLength: 50, size: 'max' }), async (predictor, samples) => {
      let series = startSeries(predictor);
      for (const next of samples) series = JSON.parse(JSON.stringify(await extendSeries(predictor, series, [next])));
      assert.deepEqual(series, await extendSeries(predictor, startSeries(predictor), samples));
      assert.ok(JSON.stringify(series).length < 700);
      const { values } = await predictor.forecast(series.model, 3);
      assert.ok(values.every((value) => Number.isFinite(value) && value >= 0));
    }),
    PROPERTY_RUNS,
  );
});
