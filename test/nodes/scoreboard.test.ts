import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { boardSchema, comparisonsSchema, parseReplayRequest } from '../../lib/model/comparison.ts';
import { REPLAYS_KEPT } from '../../nodes/scoreboard/boards.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { compare, functionNode, traceFile } from './comparing.ts';

const headings = (run) => comparisonsSchema.parse(run.fleet().comparisons.view()).boards;
const firstBoard = (run) => boardSchema.parse(run.fleet().comparisons.board(headings(run)[0].id));
const demands = ({ chart }) => chart.latest.map(([, demand]) => demand);
const upload = (name, content) => parseReplayRequest({ trace: { name, content: content.toString('base64') } });

async function live(run, from, ...counts) {
  for (const [row, demand] of counts.entries()) await run.live(from + row, demand);
}

test('a live board has the ranking that the node sends, and each forecast beside the demand it foretold', async (t) => {
  const run = await compare(t);
  assert.deepEqual(headings(run), []);
  await live(run, 0, 10, 30, 20);
  const board = firstBoard(run);
  assert.deepEqual([board.topic, board.state, board.inCharge, board.intervals], ['web', 'live', 'auto', 2]);
  assert.deepEqual(
    board.ranking,
    run.rankings.at(-1).payload.map(({ rank, ...standing }) => standing),
  );
  const column = board.chart.predictors.indexOf('recent peak') + 2;
  assert.deepEqual(
    board.chart.latest.map((point) => [point[0], point[1], point[column]]),
    [
      [30_000, 30, 10],
      [60_000, 20, 30],
    ],
  );
});

test('live scores go on after a restart and a deploy', async (t) => {
  const run = await compare(t);
  await live(run, 0, 10, 30, 20);
  const before = firstBoard(run);
  await run.restart();
  assert.deepEqual(JSON.stringify(firstBoard(run)), JSON.stringify(before));
  await live(run, 5, 40, 50);
  const after = firstBoard(run);
  assert.deepEqual([after.id, after.intervals, demands(after)], [before.id, 3, [30, 20, null, 50]]);
  for (const { predictor, instanceHours } of before.ranking)
    assert.ok(after.ranking.find((each) => each.predictor === predictor).instanceHours > instanceHours);

  await run.redeploy();
  await live(run, 7, 60, 70);
  assert.deepEqual([firstBoard(run).intervals, demands(firstBoard(run))], [5, [30, 20, null, 50, 60, 70]]);
});

test('stored scores do not go on for a service whose capacity has changed', async (t) => {
  const run = await compare(t);
  await live(run, 0, 10, 30, 20);
  await run.restart();
  await run.fleet().apply(guestService({ capacity: 99 }));
  await live(run, 3, 40, 50);
  assert.equal(firstBoard(run).intervals, 1);
});

for (const [what, clear] of [
  ['a reset', (run) => run.send('scoreboard', { reset: true })],
  ['deleting the service', (run) => run.fleet().deleteService('web')],
]) {
  test(`${what} clears the stored live board, and keeps replays`, async (t) => {
    const run = await compare(t);
    await live(run, 0, 10, 30, 20);
    await run.replay();
    await run.restart();
    await clear(run);
    await until('it is cleared', () => headings(run).length === 1);
    await run.restart();
    assert.deepEqual(
      headings(run).map(({ state, replay, intervals }) => [state, replay.trace, intervals]),
      [['finished', 'demand.csv', 59]],
    );
  });
}

test('only the latest replays are kept, newest first', async (t) => {
  const run = await compare(t, { replay: { filename: traceFile([1, 2, 3]) } });
  const marks = [];
  for (let count = 0; count < REPLAYS_KEPT + 2; count++) marks.unshift((await run.replay()).replay);
  await run.restart();
  assert.deepEqual(
    headings(run).map(({ replay }) => replay.mark),
    marks.slice(0, REPLAYS_KEPT),
  );
});

test('an uploaded trace is replayed in place of the form’s, and its name opens no file', async (t) => {
  const run = await compare(t, { replay: { source: 'history' } });
  const replayer = run.fleet().comparisons.replayer('replay');
  const name = traceFile();
  await assert.rejects(replayer.start(upload(name, Buffer.alloc(0))), /demand\.csv (holds no|is empty)/);
  await replayer.start(upload(name, gzipSync('requests\n7\n8\n9\n')));
  await until('it has ended', () => replayer.view().run.outcome);
  assert.deepEqual(demands(firstBoard(run)), [8, 9]);
  assert.deepEqual(run.problems(), []);
});

test('an upload that is too large, or is not Base64, is refused', () => {
  assert.throws(() => upload('a', Buffer.alloc(3 * 1024 * 1024 + 1)), /must be at most 3 MiB/);
  assert.throws(() => upload('a', '1,2'), /must be Base64/);
});

test('a replay can be stopped, refuses a second start, and keeps what it had scored', async (t) => {
  const run = await compare(t, { replay: { speed: 5 } });
  const replayer = run.fleet().comparisons.replayer('replay');
  await replayer.start({});
  await assert.rejects(replayer.start({}), /already running/);
  await until('it is scored', () => headings(run)[0]?.state === 'replaying');
  replayer.stop();
  await until('it has stopped', () => headings(run)[0].state === 'stopped');
  assert.equal(replayer.view().run.outcome, 'stopped');
});

test('a replay that names no service takes the only one, and will not choose among several', async (t) => {
  const run = await compare(t, { replay: { source: 'history', service: '' } });
  const replayer = run.fleet().comparisons.replayer('replay');
  await assert.rejects(replayer.start({}), /No demand is stored for "web"/);
  await run.fleet().apply(guestService({ name: 'other', port: 81 }));
  await assert.rejects(replayer.start({}), /No service is named/);
  await assert.rejects(replayer.start({ service: 'other' }), /No demand is stored for "other"/);
});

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
  const run = await compare(t, { extra, capacity: 10, scoreboard: { inCharge: 'low' } });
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
