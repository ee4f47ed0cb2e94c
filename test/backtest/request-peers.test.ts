import assert from 'node:assert/strict';
import { test } from 'node:test';
import { arrivalForecasts } from '../../evaluation/backtest/forecasts.ts';
import { createHpa } from '../../evaluation/backtest/hpa.ts';
import { createKnative } from '../../evaluation/backtest/knative.ts';
import { figuresOf } from '../../evaluation/backtest/requests/figures.ts';
import { fixedScaler, hpaScaler, knativeScaler, playPeer } from '../../evaluation/backtest/requests/peers.ts';
import { meanWorkMs, poissonWorkload, recordedWorkload } from '../../evaluation/backtest/requests/workload.ts';
import { createEma } from '../../lib/forecast/ema.ts';

const hostOf = (changes) => ({ concurrency: 1, startMs: 200, stopMs: 0, max: 100, scoredFrom: 0, ...changes });
const traceOf = (demands) => ({ rows: demands.map((demand) => ({ demand })), interval: 10, notes: [] });

test('hpa measures ready Pods, counts starting ones as idle, and keeps its minimum', () => {
  const next = (...seen) => createHpa({ target: 1, capacity: 1, interval: 15, min: 3, max: 100 })(...seen);
  assert.deepEqual([next(6, 10, 0, 4), next(10.5, 10, 0, 4), next(12, 10, 0, 4)], [10, 10, 12]);
  assert.deepEqual([next(3.8, 10, 0, 4), next(0, 10, 0, 4)], [10, 3]);
});

test('knative follows a minute’s mean, panics at twice the ready count, and then holds for a minute', () => {
  const knative = createKnative({ target: 0.7, capacity: 10, interval: 2 });
  const counts = [1];
  const countsOf = (load, ticks) => {
    for (let tick = 0; tick < ticks; tick++) counts.push(knative(load, counts.at(-1), 2 * counts.length));
    return counts.slice(-ticks);
  };
  assert.equal(countsOf(70, 60).at(-1), 10);
  assert.deepEqual(countsOf(91, 11), [...Array(10).fill(11), 12]);
  assert.deepEqual(countsOf(700, 2), [42, 71]);
  const after = countsOf(0, 40);
  assert.deepEqual([after[28], after.slice(29, 36)], [71, [35, 17, 8, 4, 2, 1, 1]]);
});

test('the peers share one queue from the first request on', () => {
  const requests = { times: Float64Array.of(0, 1, 2), work: Float64Array.of(9000, 1500, 10) };
  const host = hostOf({ until: 60_000 });
  const played = playPeer(requests, host, fixedScaler(host, 2));
  assert.deepEqual([...played.waits], [0, 0, 1499]);
  assert.deepEqual(figuresOf(played, host), { late: 1 / 3, p99Wait: 1.499, instances: 2, startsPerMinute: 0 });
});

test('under steady load the peers settle at their targets', () => {
  const times = Float64Array.from({ length: 12_000 }, (_, i) => i * 100);
  const host = hostOf({ concurrency: 2, until: 1_200_000, scoredFrom: 900_000 });
  const countOf = (scaler) => figuresOf(playPeer({ times, work: times.map(() => 1100) }, host, scaler), host).instances;
  assert.deepEqual([hpaScaler(host), hpaScaler(host, 0.8, 9), knativeScaler(host)].map(countOf), [7, 9, 8]);
});

test('Poisson arrivals follow the counts and the seed, and their work fills what was asked', () => {
  const trace = traceOf([5000, 0, null, 1000]);
  const workload = poissonWorkload(trace, { busy: 12 }, 3);
  const [high, none, gap, low] = workload.trace.rows.map(({ demand }) => demand);
  assert.ok(Math.abs(high - 5000) < 250 && Math.abs(low - 1000) < 120, `${high} and ${low}`);
  assert.deepEqual([none, gap], [0, null]);
  assert.ok(Math.abs(meanWorkMs(workload) - 24) < 1);
  assert.deepEqual(poissonWorkload(trace, { busy: 12 }, 3), workload);
  assert.notDeepEqual(poissonWorkload(trace, { busy: 12 }, 4).times, workload.times);
});

test('a column gives work in the unit of its name, or in proportion', () => {
  const workOf = (name, work) => {
    const requests = { times: Float64Array.of(1, 2), column: { name, values: Float64Array.of(1, 3) } };
    return [...recordedWorkload(traceOf([2]), requests, work).work];
  };
  for (const name of ['duration_ms', 'durationMs', 'Latency (ms)']) assert.deepEqual(workOf(name), [1, 3]);
  for (const name of ['duration', 'items', 'status']) assert.deepEqual(workOf(name), [1000, 3000]);
  assert.deepEqual(workOf('tokens', { seconds: 4 }), [2000, 6000]);
  assert.deepEqual(workOf('tokens', { busy: 2 }), [5000, 15_000]);
});

test('requests logged in one second are spread over it', () => {
  const { times } = recordedWorkload(traceOf([100]), { times: new Float64Array(100).fill(3000) }, { seconds: 1 });
  assert.ok(times[0] >= 3000 && times[0] < 3100 && times.at(-1) > 3900 && times.at(-1) < 4000);
});

test('the forecast in force knows only the rows that have ended', async () => {
  const workload = { trace: traceOf([20, 90]) };
  const forecastAt = await arrivalForecasts(createEma(1), workload, 0, traceOf([50]).rows);
  assert.deepEqual([0, 9999, 10_000].map(forecastAt), [5, 5, 2]);
  assert.equal((await arrivalForecasts(createEma(1), workload, 0))(0), undefined);
});
