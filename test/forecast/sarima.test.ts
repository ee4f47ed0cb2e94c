import assert from 'node:assert/strict';
import { test } from 'node:test';
import { createSarima, parseSarimaOrder } from '../../lib/forecast/sarima.ts';
import { isPlausible } from '../../lib/forecast/sarima-fit.ts';
import { cycleAt, forecastOf, listOf, noisyAt, sarima } from './helpers.ts';

const paperModel = sarima('0,1,0', '0,1,0,10');
const FITTED = [
  sarima('1,0,0', '1,0,0,10'),
  sarima('0,1,1', '0,1,1,10'),
  sarima('1,1,1', '1,1,1,10'),
  sarima('1,0,0', '0,1,0,10'),
];

test('while training, it gives the last value, then the value one season ago', async () => {
  const early = await forecastOf(paperModel, [5, 6, 7, 8]);
  assert.deepEqual(early, { values: [8], training: true, note: 'training: 4 of 11 intervals' });
  const seasonOld = await forecastOf(paperModel, listOf(10, cycleAt));
  assert.deepEqual(seasonOld, { values: [100], training: true, note: 'training: 10 of 11 intervals' });
});

test('SARIMA(0,1,0)(0,1,0)10 foresees the cycle from 11 samples on', async () => {
  for (let seen = 11; seen < 40; seen++) {
    const values = listOf(15, (step) => cycleAt(seen + step));
    assert.deepEqual(await forecastOf(paperModel, listOf(seen, cycleAt), 15), { values, training: false });
  }
});

test('orders without AR or MA terms are exact', async () => {
  assert.deepEqual((await forecastOf(sarima('0,0,0'), [1, 2, 6])).values, [3]);
  assert.deepEqual((await forecastOf(sarima('0,2,0'), [9, 1, 4], 2)).values, [7, 10]);
  assert.deepEqual((await forecastOf(sarima('0,0,0', '0,2,0,2'), [1, 10, 2, 20], 3)).values, [3, 30, 4]);
  const weekLong = listOf(20_161, (index) => index % 20_160);
  assert.deepEqual((await forecastOf(sarima('0,1,0', '0,1,0,20160'), weekLong, 2)).values, [1, 2]);
});

test('a falling trend stops at zero', async () => {
  assert.deepEqual((await forecastOf(sarima('0,2,0'), [25, 15], 3)).values, [5, 0, 0]);
});

test('constant, all-zero and exactly periodic demand go on as they are under fitted orders', async () => {
  for (const predictor of FITTED) {
    for (const demandAt of [(): number => 0, (): number => 42, cycleAt]) {
      const values = listOf(12, (step) => demandAt(57 + step));
      assert.deepEqual(await forecastOf(predictor, listOf(57, demandAt), 12), { values, training: false });
    }
  }
});

test('a straight ramp goes on rising', async () => {
  const ramp = listOf(30, (index) => 3 * index);
  assert.deepEqual((await forecastOf(sarima('1,1,1'), ramp, 2)).values, [90, 93]);
});

test('a service that has gone quiet is forecast as less than one request', async () => {
  const quiet = listOf(200, (index) => (index < 60 ? noisyAt(index) : 0));
  for (const predictor of FITTED.slice(1)) {
    assert.ok(Number((await forecastOf(predictor, quiet)).values[0]) < 1, predictor.label);
  }
});

test('fitted orders leave training with just enough samples for a fit', async () => {
  for (const predictor of [...FITTED, sarima('3,0,2'), sarima('1,0,0', '2,0,0,10')]) {
    const needed = Number((await forecastOf(predictor, [1])).note?.match(/of (\d+)/)?.[1]);
    const forecast = await forecastOf(predictor, listOf(needed, noisyAt));
    assert.equal(forecast.training, false);
    assert.doesNotMatch(forecast.note ?? '', /crashed/);
  }
});

test('a failed fit gives the value one season ago, with the reason', async () => {
  const predictor = createSarima(parseSarimaOrder('0,1,1', '0,1,1,10'), { fit: async () => ({ failure: 'no luck' }) });
  const forecast = await forecastOf(predictor, listOf(50, noisyAt));
  assert.deepEqual(forecast, { values: [noisyAt(40)], training: false, note: 'no luck' });
});

test('a fit is wild when its value or its error is far beyond what was seen', () => {
  const order = parseSarimaOrder('0,1,1', '');
  const samples = [-1, 0, -1, 0, 1, 1];
  assert.equal(isPlausible(samples, order, [2, 3, 4, 5], 0.5), true);
  for (const value of [1e145, -9, Number.NaN]) assert.equal(isPlausible(samples, order, [value], 0.5), false);
  for (const variance of [1e6, -1, Number.NaN]) assert.equal(isPlausible(samples, order, [1], variance), false);
});
