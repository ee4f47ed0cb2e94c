import assert from 'node:assert/strict';
import { test } from 'node:test';
import { intervalStart } from '../../lib/model/interval.ts';
import { cycleDemand } from '../support/cycle.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { NO_DNS, runFlow, shipped } from './flow.ts';

const alone = (name, predictor = {}) =>
  shipped(name, { ...NO_DNS, predictor: { wires: [['forecasts']], ...predictor } });
const at = (batch) => ({ time: batch * 30_000, interval: 30 });

async function forecast(run, message) {
  const count = run.forecasts.length;
  run.send('predictor', { topic: 'web', ...message });
  return until('a forecast comes', () => run.forecasts[count], 60_000, 1);
}

test('EMA follows the paper’s formula, apart for each service, and keeps the rest of the message', async (t) => {
  const run = await runFlow(t, alone('paper-ema'));
  const values = [];
  for (const [topic, payload] of [
    ['web', 100],
    ['shop', 8],
    ['web', 20],
    ['web', '20'],
    ['shop', 4],
  ]) {
    values.push((await forecast(run, { topic, payload, demand: payload })).payload);
  }
  assert.deepEqual(values, [100, 8, 60, 40, 6]);
  assert.equal(run.forecasts.at(-1).demand, 4);
});

test('a predictor’s state survives a redeploy and a restart', async (t) => {
  const run = await runFlow(t, alone('paper-ema'));
  await forecast(run, { payload: 100 });
  await run.redeploy();
  assert.equal((await forecast(run, { payload: 20 })).payload, 60);
  await run.restart();
  assert.equal((await forecast(run, { payload: 20 })).payload, 40);
});

test('SARIMA says that it is training, giving the last value and then the one a season ago', async (t) => {
  const run = await runFlow(t, alone('paper-sarima'));
  for (let batch = 1; batch <= 10; batch++) await forecast(run, { payload: cycleDemand(batch), ...at(batch) });
  assert.deepEqual(
    run.forecasts.map(({ payload }) => payload),
    [100, 100, 100, 100, 100, 100, 100, 20, 20, 100],
  );
  assert.ok(run.forecasts.every(({ training }) => training));
  assert.equal(run.status('predictor').text, 'web 20 → 100, training: 10 of 11 intervals');
  assert.equal((await forecast(run, { payload: 100, ...at(11) })).training, false);
});

test('a predictor that is dragged in trains itself from stored demand, through a gap', async (t) => {
  const run = await runFlow(t, alone('paper-sarima', { fleet: '' }));
  for (let batch = 1; batch <= 27; batch++) {
    run.fleet().store.history.addSample({
      service: 'web',
      site: 'default',
      ...at(batch),
      demand: batch === 23 ? null : cycleDemand(batch),
    });
  }
  const { payload, training } = await forecast(run, { payload: 100, ...at(27) });
  assert.deepEqual({ payload, training }, { payload: 20, training: false });
});

test('a replay leaves live state alone', async (t) => {
  const run = await runFlow(t, alone('paper-ema'));
  await forecast(run, { payload: 100 });
  assert.equal((await forecast(run, { payload: 2, replay: true })).payload, 2);
  await run.restart();
  assert.equal((await forecast(run, { payload: 20 })).payload, 60);
});

test('demand that is no number reaches a Catch node, and spoils nothing', async (t) => {
  const run = await runFlow(t, alone('paper-ema'));
  await forecast(run, { payload: 100 });
  run.send('predictor', { topic: 'web', payload: 'many' });
  run.send('predictor', { topic: 'web', payload: 1e300 });
  await until('both are caught', () => run.errors.length === 2);
  assert.match(run.errors[0].error.message, /The demand is "many"\. Send a number/);
  assert.equal((await forecast(run, { payload: 20 })).payload, 60);
});

test('an order that cannot be fitted is refused with the limit named', async (t) => {
  const run = await runFlow(t, alone('paper-sarima', { order: '1,0,1', seasonal: '1,1,1,288' }));
  assert.equal(run.status('predictor').fill, 'red');
  run.send('predictor', { topic: 'web', payload: 1 });
  assert.match((await until('it is caught', () => run.errors.at(-1))).error.message, /limit .*64/);
});

test('settings from a newer version are refused, not guessed at', async (t) => {
  const run = await runFlow(t, alone('paper-ema', { version: 2 }));
  assert.equal(run.status('predictor').text, 'This node was saved by a newer Edgetide.');
});

test('auto learns the cycle through a redeploy and a restart, and sends a spread and its seasons', async (t) => {
  const run = await runFlow(t, alone('loop'));
  for (let batch = 1; batch <= 46; batch++) {
    await forecast(run, { payload: cycleDemand(batch), ...at(batch) });
    if (batch === 15) await run.redeploy();
    if (batch === 25) await run.restart();
  }
  const { payload, spread, seasons } = await forecast(run, { payload: 100, ...at(47) });
  assert.deepEqual([payload, spread.demands, seasons], [20, [20], ['every 10']]);
  assert.equal(run.status('predictor').text, 'web 100 → 20, every 10');
});

test('auto provides for the intervals that its service takes to start', async (t) => {
  const run = await runFlow(t, alone('loop'));
  const { history } = run.fleet().store;
  const web = { service: 'web', site: 'default' };
  await run.fleet().apply(guestService());
  for (const [id, boot] of [
    ['a', 50_000],
    ['b', 40_000],
    ['c', 900_000],
  ]) {
    history.addDeploy({ ...web, id, time: Date.now(), image: 'local', pull: 0, boot, probe: 0 });
  }
  for (let batch = 1; batch <= 46; batch++) history.addSample({ ...web, ...at(batch), demand: cycleDemand(batch) });
  // Three intervals of 20 follow batch 47, so only after batch 48 does the next 100 come into view.
  assert.equal((await forecast(run, { payload: 100, ...at(47) })).payload, 20);
  assert.equal((await forecast(run, { payload: 20, ...at(48) })).payload, 100);
});

test('a running predictor starts again from a seeded history', async (t) => {
  const run = await runFlow(
    t,
    alone('loop', {}).map((node) => (node.id === 'fleet' ? { ...node, interval: 30 } : node)),
  );
  await run.fleet().apply(guestService());
  const now = { time: intervalStart(Date.now(), 30), interval: 30 };
  assert.equal((await forecast(run, { payload: 70, ...now })).training, true);
  await run.fleet().seed('web', { interval: 30, demand: Array(200).fill(70) });
  assert.equal((await forecast(run, { payload: 70, ...now, time: now.time + 30_000 })).training, false);
});

test('auto refuses a time zone that does not exist', async (t) => {
  const run = await runFlow(t, alone('loop', { timeZone: 'Mars/Olympus' }));
  assert.equal(run.status('predictor').text, 'There is no time zone "Mars/Olympus".');
});

test('auto adds lookups that no connection followed to its forecast, and gives them no head-room', async (t) => {
  const run = await runFlow(t, alone('loop'));
  for (let batch = 1; batch <= 20; batch++) {
    const payload = 9 + (batch % 7);
    await forecast(run, { payload, ...at(batch) });
    await forecast(run, {
      topic: 'flooded',
      payload: payload + (batch > 15 ? 20 : 0),
      unbacked: batch > 15 ? 20 : 0,
      ...at(batch),
    });
  }
  const [calm, flooded] = run.forecasts.slice(-2);
  assert.deepEqual([flooded.payload, flooded.spread], [calm.payload + 20, calm.spread]);
});
