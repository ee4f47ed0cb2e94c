import assert from 'node:assert/strict';
import { test } from 'node:test';
import { compare } from '../nodes/comparing.ts';
import { runFlow, shipped } from '../nodes/flow.ts';
import { until } from '../support/until.ts';
import { watched } from './commands.ts';

const at = (row) => ({ time: row * 30_000, interval: 30 });
const flowWith = (settings) =>
  shipped('paper-ema', { predictor: { type: 'edgetide-command', timeLimit: 60, wires: [['forecasts']], ...settings } });

function forecast(run, message) {
  const count = run.forecasts.length;
  run.send('predictor', { topic: 'web', ...message });
  return until('a forecast comes', () => run.forecasts[count]);
}

test('with no command it runs the Python example, for each service apart and through a gap', async (t) => {
  const run = await runFlow(t, flowWith({}));
  for (let row = 0; row < 30; row++) {
    if (row !== 20) await forecast(run, { payload: 100 * (row % 10) + row, ...at(row) });
  }
  assert.deepEqual([run.forecasts[8].training, run.forecasts[9].training], [true, false]);
  assert.equal(run.forecasts.at(-1).payload, (0 + 10) / 2);
  assert.equal((await forecast(run, { payload: 0, ...at(30) })).payload, (101 + 111 + 121) / 3);
  const { payload, predictor } = await forecast(run, { topic: 'shop; $(exit)\n', payload: 7 });
  assert.deepEqual([payload, predictor], [7, 'python3 seasonal_mean.py']);
});

test('the command gets stored demand, then only what is new, and its history after each kind of restart', async (t) => {
  const { command, requests, processes } = watched();
  const run = await runFlow(t, flowWith({ command, history: 4 }));
  for (const [row, demand] of [1, 2, null].entries())
    run.fleet().store.history.addSample({ service: 'web', site: 'default', demand, ...at(row) });
  await forecast(run, { payload: 4, ...at(3) });
  assert.equal((await forecast(run, { payload: 5, ...at(4) })).payload, 12);
  const line = { protocol: 1, id: 2, series: 'web', reset: false, values: [5], ...at(4), steps: 1, forget: [] };
  assert.deepEqual(requests()[1], line);

  process.kill(processes()[0], 'SIGKILL');
  await until('it is caught', () => run.errors[0]);
  assert.match(run.errors[0].error.message, /ended by SIGKILL/);
  await forecast(run, { payload: 6, ...at(5) });
  await run.redeploy();
  await forecast(run, { payload: 7, ...at(6) });
  await run.restart();
  await forecast(run, { payload: 8, ...at(7) });
  assert.deepEqual(
    requests().map(({ reset, values }) => [reset, ...values]),
    [
      [true, 1, 2, null, 4],
      [false, 5],
      [true, 4, 5, 6],
      [true, 4, 5, 6, 7],
      [true, 5, 6, 7, 8],
    ],
  );
  await until('only the last one runs', () => processes().length === 1);
});

test('a failure reaches Catch nodes with standard error, and no forecast is sent', async (t) => {
  const run = await runFlow(t, flowWith({ command: watched().command }));
  run.send('predictor', { topic: 'exit', payload: 1 });
  await until('it shows', () => run.errors[0] && run.status('predictor').fill === 'red');
  assert.equal(run.status('predictor').text, 'The command exited with code 1: ValueError: no model.');
  assert.match(run.errors[0].error.message, /ValueError: no model/);
  assert.equal((await forecast(run, { payload: 3 })).payload, 3);
  assert.deepEqual([run.errors.length, run.forecasts.length], [1, 1]);
});

test('a command that cannot run shows at the deploy', async (t) => {
  const run = await runFlow(t, flowWith({ command: 'no-such-program' }));
  await until('it shows', () => run.status('predictor').text === 'The command "no-such-program" is not found.');
  await run.redeploy(flowWith({ command: 'a > b' }));
  await until('it shows', () => run.status('predictor').text === 'The command has >, but no shell runs it.');
});

test('a redeploy ends a stuck command and its child, and reports no fault', async (t) => {
  const { command, processes, hasChild } = watched('brood');
  const run = await runFlow(t, flowWith({ command, timeLimit: 60 }));
  run.send('predictor', { topic: 'web', payload: 1 });
  await until('it has a child', hasChild);
  await run.redeploy(shipped('paper-ema'));
  await until('both are gone', () => processes().length === 0);
  assert.deepEqual(run.errors, []);
});

test('a replay is a series of its own, which the command is told to forget', async (t) => {
  const { command, requests } = watched();
  const extra = [{ id: 'own', type: 'edgetide-command', command, timeLimit: 60, wires: [['scoreboard']] }];
  const run = await compare(t, { feeds: ['own'], extra });
  assert.equal((await run.replay()).payload.sent, 60);
  await run.live(1, 9, ['own']);
  const live = await until('the live one is asked', () => requests().find(({ series }) => series === 'web'));
  assert.match(requests()[0].series, /^replay /);
  assert.deepEqual([requests().length, live.values, live.forget], [61, [9], [requests()[0].series]]);
});
