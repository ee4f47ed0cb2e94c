import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createEma, DEFAULT_EMA_N } from '../../lib/forecast/ema.ts';
import { forecastOf, listOf, PROPERTY_RUNS } from './helpers.ts';

test('EMA(3) starts from the first value and moves halfway to each new one', async () => {
  const forecast = await forecastOf(createEma(DEFAULT_EMA_N), [100, 20, 20], 2);
  assert.deepEqual(forecast, { values: [40, 40], training: false });
});

test('EMA follows its formula while it says that it is training', async () => {
  const forecast = await forecastOf(createEma(3), [100, 20]);
  assert.deepEqual(forecast, { values: [60], training: true, note: 'training: 2 of 3 intervals' });
});

test('EMA matches the formula over the whole record, for any span', async () => {
  const demands = fc.array(fc.nat(10_000), { minLength: 1, maxLength: 200, size: 'max' });
  await fc.assert(
    fc.asyncProperty(fc.integer({ min: 1, max: 20 }), demands, async (n, values) => {
      const expected = values.reduce((ema, value) => (2 / (n + 1)) * value + ((n - 1) / (n + 1)) * ema);
      const [actual] = (await forecastOf(createEma(n), values)).values;
      assert.ok(Math.abs(Number(actual) - expected) < 1e-8);
    }),
    PROPERTY_RUNS,
  );
});

test('steady demand is forecast with no rounding error', async () => {
  const steady = listOf(50, () => 100);
  for (let n = 1; n <= 30; n++) assert.deepEqual((await forecastOf(createEma(n), steady)).values, [100]);
});

test('a span that is not a whole number within the limit is refused', () => {
  for (const n of [0, -1, 2.5, Number.NaN, 10_001]) assert.throws(() => createEma(n), /from 1 to 10000/);
});
