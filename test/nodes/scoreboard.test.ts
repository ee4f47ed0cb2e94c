import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from '../support/until.ts';
import { compare, functionNode } from './comparing.ts';

const finalOf = (run) => until('the final ranking comes', () => run.rankings.find(({ final }) => final));
const namesIn = ({ payload }) => payload.map(({ predictor }) => predictor);
const standingOf = ({ payload }, name) => payload.find(({ predictor }) => predictor === name);

test('the example ranks its predictors on a replay, and passes none of it on', async (t) => {
  const run = await compare(t, { scoreboard: { warmUp: 20, order: 'error', damping: false } });
  const { replay } = await run.replay();
  const ranking = await finalOf(run);
  assert.deepEqual([ranking.topic, ranking.replay, ranking.intervals], ['web', replay, 39]);
  assert.deepEqual(namesIn(ranking).toSorted(), ['auto', 'ema', 'recent peak', 'sarima']);
  const { rank, error, unserved, instanceHours } = standingOf(ranking, 'sarima');
  assert.deepEqual([rank, error, unserved, instanceHours], [1, 0, 0, (219 * 30) / 3600]);
  assert.match(ranking.summary, /^1\. sarima: 0% unserved, 1\.8\d instance hours, 0% error\n2\. /);
  await until('the leader shows', () => run.status('scoreboard').text === 'replay: sarima leads, 0% unserved');
  assert.deepEqual([run.forecasts, run.problems()], [[], []]);
});

test('predictors are told apart when they inherit a label, build a new message or share a junction', async (t) => {
  const extra = [
    { id: 'plain', type: 'edgetide-ema', n: 5, wires: [['scoreboard', 'doubled']] },
    functionNode('doubled', 'msg.payload *= 2; return msg', 'join'),
    functionNode('bare', 'return { payload: msg.payload }', 'join'),
    functionNode('whole', 'return msg', 'join'),
    { id: 'join', type: 'junction', wires: [['forecasts', 'scoreboard']] },
  ];
  const run = await compare(t, { feeds: ['plain', 'bare', 'whole'], extra });
  await run.replay();
  const ranking = await finalOf(run);
  assert.deepEqual(namesIn(ranking).toSorted(), ['EMA(5)', 'bare', 'doubled', 'whole']);
  assert.equal(standingOf(ranking, 'bare').error, standingOf(ranking, 'whole').error);
});

test('a trace of no service is sized by the form’s capacity, or not at all', async (t) => {
  for (const [capacity, hours] of [
    ['2/s', (82 * 30) / 3600],
    ['', null],
  ]) {
    await t.test(`capacity "${capacity}"`, async (t) => {
      const scoreboard = { capacity, damping: false };
      const extra = [functionNode('last', 'return msg')];
      const run = await compare(t, { feeds: ['last'], extra, replay: { service: '' }, scoreboard });
      await run.replay();
      const { topic, payload } = await finalOf(run);
      assert.deepEqual([topic, payload[0].instanceHours], ['demand.csv', hours]);
    });
  }
});

test('only the one in charge sets the target, and a message hands over', async (t) => {
  const extra = [
    functionNode('low', 'msg.payload = 20; return msg'),
    functionNode('high', 'msg.payload = 70; return msg'),
  ];
  const run = await compare(t, { extra, scoreboard: { inCharge: 'low' } });
  for (const row of [0, 1]) await run.live(row, 70, ['high', 'low']);
  assert.equal(run.fleet().scaling.input('web').current, 2);
  assert.deepEqual([namesIn(run.rankings.at(-1)), run.rankings.at(-1).inCharge], [['high', 'low'], 'low']);

  run.send('scoreboard', { inCharge: 'hihg' });
  await run.live(2, 70, ['high', 'low']);
  assert.match(run.problems()[0], /No predictor is called "hihg".*"high", "low"/);
  run.send('scoreboard', { inCharge: 'high', service: 'web', reset: true });
  for (const row of [3, 4]) await run.live(row, 70, ['high', 'low']);
  assert.deepEqual(
    run.forecasts.map(({ payload }) => payload),
    [20, 20, 20, 70, 70],
  );
  assert.deepEqual([run.fleet().scaling.input('web').current, run.rankings.at(-1).intervals], [7, 1]);
});

test('a copy of the one in charge is not in charge too', async (t) => {
  const extra = ['one', 'two'].map((id) => ({ ...functionNode(id, `msg.from = '${id}'; return msg`), name: 'mine' }));
  const run = await compare(t, { extra, scoreboard: { inCharge: 'mine' } });
  for (const row of [0, 1]) await run.live(row, 10, ['one', 'two']);
  assert.deepEqual(
    run.forecasts.map(({ from }) => from),
    ['one', 'one'],
  );
  assert.match(run.problems().join(), /Two predictors are called "mine"/);
});

test('an unknown one in charge is reported once, with the names to choose from', async (t) => {
  const run = await compare(t, { scoreboard: { inCharge: 'emma' } });
  for (const row of [0, 1, 2, 3]) await run.live(row, 10, ['ema']);
  assert.equal(run.problems().length, 1);
  assert.match(run.problems()[0], /"emma" is in charge, but unknown.*heard: "ema"/);
  assert.deepEqual([run.status('scoreboard').fill, run.forecasts], ['red', []]);
});

test('a silent one in charge is reported until it answers', async (t) => {
  const run = await compare(t, { scoreboard: { inCharge: 'ema' } });
  for (const row of [0, 1, 2]) await run.live(row, 10, row === 0 ? ['ema', 'own'] : ['own']);
  assert.match(run.problems()[0], /"ema" is in charge of web, but silent/);
  assert.equal(run.status('scoreboard').fill, 'red');
  await run.live(3, 10, ['ema', 'own']);
  assert.equal(run.status('scoreboard').fill, 'green');
});

test('on the balancer’s demand, a forecast with only a topic is scored', async (t) => {
  const own = { func: 'return { topic: msg.topic, payload: 30 }' };
  const run = await compare(t, { interval: 3, own, scoreboard: { inCharge: 'recent peak' } });
  const ranking = await run.passUntil('it is scored', () =>
    run.rankings.find((each) => standingOf(each, 'recent peak')),
  );
  assert.equal(standingOf(ranking, 'recent peak').missed, 0);
  await run.passUntil('it sets the target', () => run.fleet().scaling.input('web').current === 3);
});

for (const [fault, scoreboard, why] of [
  ['a forecast with no time', {}, /cannot be matched with demand. Keep msg.time/],
  ['a bad capacity', { capacity: 'lots' }, /The capacity is "lots"/],
]) {
  test(`${fault} reaches Catch nodes`, async (t) => {
    const run = await compare(t, { scoreboard });
    run.send('scoreboard', { topic: 'web', payload: 3 });
    assert.match(await until('it is caught', () => run.problems()[0]), why);
  });
}

test('a forecast with a spread is sized as the optimizer node sizes it', async (t) => {
  const unsure = { ...functionNode('unsure', 'msg.spread = 15; return msg'), wires: [['scoreboard', 'optimizer']] };
  const run = await compare(t, { feeds: ['unsure', 'sure'], extra: [unsure, functionNode('sure', 'return msg')] });
  await run.replay();
  const ranking = await finalOf(run);
  const instances = run.applied.slice(0, -1).reduce((sum, { payload }) => sum + payload, 0);
  assert.equal(standingOf(ranking, 'unsure').instanceHours, (instances * 30) / 3600);
  assert.ok(standingOf(ranking, 'unsure').instanceHours > standingOf(ranking, 'sure').instanceHours);
});

test('when no predictor answers at all, the one in charge is reported', async (t) => {
  const run = await compare(t, { interval: 3, balancer: { wires: [[]] } });
  assert.match(await run.passUntil('it is caught', () => run.problems()[0]), /"auto" is in charge, but unknown/);
});

test('equal scores show as a tie', async (t) => {
  const run = await compare(t, { feeds: ['a', 'b'], extra: ['a', 'b'].map((id) => functionNode(id, 'return msg')) });
  await run.replay();
  assert.match(run.status('scoreboard').text, /^replay: a ties with b/);
});
