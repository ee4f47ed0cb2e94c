import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { boardSchema, comparisonsSchema, parseReplayRequest } from '../../lib/model/comparison.ts';
import { REPLAYS_KEPT } from '../../nodes/scoreboard/boards.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { compare, traceFile } from './comparing.ts';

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

test('live scores go on after a restart; after a deploy only the chart does', async (t) => {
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
  assert.deepEqual([firstBoard(run).intervals, demands(firstBoard(run))], [1, [30, 20, null, 50, null, 70]]);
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
