import assert from 'node:assert/strict';
import { test } from 'node:test';
import helper from 'node-red-node-test-helper';
import { until } from '../support/until.ts';
import { CYCLE, compare, functionNode, traceFile } from './comparing.ts';

const WEB = { service: 'web', site: 'default' };

test('a trace is sent in the balancer’s shape, without its gaps, under a new mark and topic each time', async (t) => {
  const run = await compare(t, { feeds: ['forecasts'], replay: { filename: traceFile([5, 6, null, 8, 9]) } });
  const { replay, payload } = await run.replay();
  const { _msgid, ...first } = run.forecasts[0];
  const counted = { payload: 5, demand: 5, time: 1_700_000_010_000, interval: 30 };
  assert.deepEqual(first, { topic: `web (replay ${replay})`, ...WEB, replay, ...counted });
  assert.deepEqual(
    run.forecasts.map(({ time }) => (time - first.time) / 30_000),
    [0, 1, 3, 4],
  );
  assert.deepEqual([payload.outcome, payload.sent, payload.gaps], ['finished', 4, 1]);
  await until('it says so', () => run.status('replay').text === 'finished: 4 intervals, 1 gap');
  assert.notEqual((await run.replay()).replay, replay);
});

test('stored history is replayed whole and in order, however long', async (t) => {
  const run = await compare(t, { feeds: ['forecasts'], replay: { source: 'history', service: '' } });
  const times = Array.from({ length: 5100 }, (_, row) => 30_000 * (Math.floor(Date.now() / 30_000) - 6000 + row));
  const { store } = run.fleet();
  store.record(() => {
    for (const [row, time] of times.entries())
      store.history.addSample({ ...WEB, time, interval: 30, demand: row === 7 ? null : row });
  });
  await run.replay({ service: 'web' });
  assert.deepEqual(
    run.forecasts.map(({ time }) => time),
    times.toSpliced(7, 1),
  );
});

const SLOWLY = `
  flow.set('open', (flow.get('open') ?? 0) + 1);
  const open = flow.get('open');
  const answer = () => { flow.set('open', flow.get('open') - 1); node.send({ ...msg, open }); };`;
for (const [style, ending] of [
  ['awaits', 'await new Promise((resolve) => setTimeout(resolve, 5)); answer();'],
  ['calls done later', 'setTimeout(() => { answer(); node.done(); }, 5);'],
  ['answers from a timer', 'setTimeout(answer, 5);'],
]) {
  test(`messages do not pile up behind a predictor that ${style}`, async (t) => {
    const extra = [functionNode('first', 'return msg', 'slow'), functionNode('slow', SLOWLY + ending, 'forecasts')];
    const run = await compare(t, { feeds: ['first'], extra });
    await run.replay();
    assert.deepEqual(
      run.forecasts.map(({ open }) => open),
      CYCLE.map(() => 1),
    );
  });
}

test('a predictor that drops messages or throws does not hold a replay up', async (t) => {
  const extra = [functionNode('drops', 'return null'), functionNode('throws', 'throw new Error("broken")')];
  const run = await compare(t, { feeds: ['drops', 'throws'], extra });
  assert.equal((await run.replay()).payload.outcome, 'finished');
});

test('a predictor that hangs ends the replay, and is named', async (t) => {
  const extra = [functionNode('stuck', 'await new Promise(() => {})')];
  const run = await compare(t, { feeds: ['stuck'], extra, replay: { patience: 0.1 } });
  const { payload } = await run.replay();
  assert.deepEqual([payload.outcome, payload.sent], ['failed', 1]);
  assert.match(await until('it is caught', () => run.problems()[0]), /"stuck" has not answered for 0.1 s/);
});

test('a replay shows progress, refuses a second start, and stops when told', async (t) => {
  const run = await compare(t, { feeds: ['forecasts'], replay: { speed: 0.01 } });
  const ending = run.replay();
  await until('progress shows', () => run.status('replay').text === '1%, 1 of 60');
  run.send('replay', {});
  assert.match(await until('it is caught', () => run.problems()[0]), /already running/);
  run.send('replay', { payload: 'stop' });
  const { payload } = await ending;
  assert.deepEqual([payload.outcome, payload.sent], ['stopped', 1]);
});

for (const [fault, replay, why] of [
  ['no file', { filename: '' }, /No file is named/],
  ['a missing file', { filename: '/no/such.csv' }, /such\.csv/],
  ['an unknown kind of values', { values: 'lots' }, /values must be one of count, rate, counter/],
  ['no history', { source: 'history', service: 'api' }, /No demand is stored for "api"/],
  ['a speed of 0', { speed: 0 }, /The speed is not valid/],
]) {
  test(`${fault} reaches Catch nodes`, async (t) => {
    const run = await compare(t, { replay });
    run.send('replay', {});
    assert.match(await until('it is caught', () => run.problems()[0]), why);
  });
}

test('a replay leaves live state alone, even through nodes that drop its mark and its topic', async (t) => {
  const careless = [
    functionNode('unmarked', 'return { topic: msg.topic, payload: 400 }', 'optimizer'),
    functionNode('renamed', 'return { topic: msg.service, payload: 400 }', 'optimizer'),
    functionNode('direct', 'return { topic: "web", payload: 40 }', 'operator'),
  ];
  const live = ['ema', 'sarima', 'own', 'auto'];

  async function outcome(withReplay) {
    let result;
    await t.test(withReplay ? 'with a replay' : 'without one', async (t) => {
      const feeds = [...live, ...careless.map(({ id }) => id)];
      const run = await compare(t, { feeds, extra: careless, capacity: 10, scoreboard: { inCharge: 'ema' } });
      const fleet = run.fleet();
      for (const [row, demand] of [90, 60, 30].entries()) await run.live(row, demand, live);
      if (withReplay) {
        const { history } = fleet.store;
        const writes = ['addSample', 'addDecision'].map((name) => t.mock.method(history, name));
        const saves = t.mock.method(history, 'savePredictorState');
        const waits = ['arrived', 'settled'].map((name) => t.mock.method(fleet.forecasts, name));
        const target = fleet.scaling.input('web').current;
        await run.replay();
        assert.equal(run.applied.filter(({ replay }) => replay).length, 3 * CYCLE.length);
        assert.deepEqual(
          [...writes, ...waits].map(({ mock }) => mock.callCount()),
          [0, 0, 0, 0],
        );
        // The replay's own board is kept in the same table as the predictors' states.
        const savers = saves.mock.calls.map(({ arguments: [key] }) => JSON.parse(key)[0]);
        assert.deepEqual(savers, ['scoreboard']);
        assert.equal(fleet.scaling.input('web').current, target);
      }
      for (const row of [3, 4]) await run.live(row, 10, live);
      assert.deepEqual(run.problems(), []);
      result = {
        counts: fleet.store.history.decisions(WEB, 100).map(({ forecast, after }) => [forecast, after]),
        ranking: run.rankings.at(-1).payload,
        ownState: helper.getNode('own').context().get('recent').web.join(),
      };
    });
    return result;
  }

  const undisturbed = await outcome(false);
  assert.deepEqual(undisturbed.counts.at(-1), [20.625, 9]);
  assert.deepEqual(await outcome(true), undisturbed);
});
