import assert from 'node:assert/strict';
import { test } from 'node:test';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { compare, functionNode, traceFile } from './comparing.ts';

// The fleet's interval is a day, which is 2,880 of the trace's rows.
const ROWS_A_DAY = 2880;
const [build] = Object.values(guestService().builds);
const rated = (each) => ({ ...build, capacity: each * ROWS_A_DAY });

for (const [form, fields, each] of [
  ['a count', { capacity: 10 * ROWS_A_DAY }, 10],
  ['a rate', { capacity: '20/min' }, 10],
  ['CPU', { capacity: '0.01 cpu' }, 10],
  ['a build’s own count', { capacity: 1, builds: { a: rated(25), b: rated(1) }, use: 'a' }, 25],
  ['a mix', { capacity: 1, builds: { a: rated(10), b: rated(50) }, use: { a: 50, b: 50 } }, 100 / 6],
]) {
  test(`a capacity that is ${form} is converted to the trace’s step, by the scoreboard and the optimizer`, async (t) => {
    const last = { ...functionNode('last', 'return msg'), wires: [['scoreboard', 'optimizer']] };
    const run = await compare(t, {
      feeds: ['last'],
      extra: [last],
      replay: { filename: traceFile([100, 100, 100]), service: 'web' },
      scoreboard: { damping: false, warmUp: 0 },
      optimizer: { damping: false, wires: [['forecasts']] },
    });
    await run.fleet().apply(guestService({ ...fields, replicas: { min: 1, max: 50 } }));
    await run.replay();
    const { comparisons } = run.fleet();
    const { capacity, ranking } = comparisons.board(comparisons.view().boards[0].id);
    const count = Math.round(100 / each);
    assert.ok(Math.abs(capacity.each - each) < 1e-9, `${capacity.each} each`);
    assert.equal(capacity.isCpu, form === 'CPU');
    assert.ok(ranking[0].unserved < 1e-9);
    assert.equal(ranking[0].instanceHours, (2 * count * 30) / 3600);
    await until('the optimizer has answered', () => run.forecasts.length === 3);
    assert.equal(run.forecasts.at(-1).payload, count);
  });
}

for (const [capacity, interval, demands] of [
  ['0.1 cpu', 60, [150, 350]],
  ['0.1 cpu', 15, [100, 100, 200, 200, 300, 300, 400, 400]],
  ['20/min', 60, [300, 700]],
]) {
  test(`for a capacity of ${capacity}, rows of 30 s that are read at ${interval} s keep their meaning`, async (t) => {
    const run = await compare(t, {
      feeds: ['last'],
      extra: [functionNode('last', 'return msg', 'forecasts')],
      // The first row is the second half of a minute.
      replay: { filename: traceFile([null, 100, 200, 300, 400]), service: 'web', interval },
      capacity,
    });
    await run.replay();
    await until('every row has arrived', () => run.forecasts.length === demands.length);
    assert.deepEqual(
      run.forecasts.map(({ demand }) => demand),
      demands,
    );
  });
}

test('the state that nodes keep through a deploy holds nothing of a replay that has ended', async (t) => {
  const last = { ...functionNode('last', 'return msg'), wires: [['scoreboard', 'optimizer']] };
  const replay = { filename: traceFile([100, 100, 100]), service: 'web' };
  const run = await compare(t, { feeds: ['last'], extra: [last], replay, optimizer: { wires: [['forecasts']] } });
  await run.replay();
  await until('the optimizer has answered', () => run.forecasts.length === 3);
  const maps = run
    .fleet()
    .facade.companions.all()
    .flatMap(({ state }) => (state instanceof Map ? [state] : []));
  assert.equal(maps.length, 2);
  assert.deepEqual(
    maps.flatMap((map) => [...map.keys()]),
    [],
  );
});
