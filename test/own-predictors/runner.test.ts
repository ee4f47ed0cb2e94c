import assert from 'node:assert/strict';
import { test } from 'node:test';
import { splitCommand } from '../../lib/forecast/command/settings.ts';
import { createCommandPredictor } from '../../lib/forecast/command.ts';
import { until } from '../support/until.ts';
import { watched } from './commands.ts';

function started(t, settings = {}) {
  const command = watched();
  const words = splitCommand(command.command);
  const predictor = createCommandPredictor({ words, timeLimit: 30, history: 3, ...settings });
  t.after(() => predictor.close());
  const ask = (series, values = [1]) =>
    predictor.forecast(
      values.reduce((record, value) => predictor.observe(record, value), predictor.start()),
      1,
      series,
    );
  return { ...command, predictor, ask };
}

for (const [way, expected, survives] of [
  ['garbage', /wrote "epoch 1 of 10", which is no answer.*to standard error/],
  [
    'exit',
    /exited with code 1: ValueError: no model\..*standard error ended with:\nx{1000,2000}\nTraceback.*ValueError: no model$/s,
  ],
  ['version', /speaks protocol 2\. This Edgetide needs "protocol": 1/],
  ['id', /answered a request that is not open/],
  ['nan', /forecast NaN\. Make it answer with finite numbers/],
  ['endless', /a line of over 4194304 characters/],
  ['null', /forecast\.0 must be a finite number/, true],
  ['short', /a number for each step, which is 1/, true],
  ['error', /reports "too little data"/, true],
]) {
  test(`${way}: the error says so, and the next request is answered`, async (t) => {
    const { ask, requests, processes } = started(t);
    await assert.rejects(ask(way), expected);
    assert.deepEqual((await ask('web', [2, 3])).values, [5]);
    assert.equal(requests().at(-1).id, survives ? 2 : 1);
    assert.equal(processes().length, 1);
  });
}

test('a silent command is ended, with what it has started', async (t) => {
  const { ask, processes, hasChild } = started(t, { timeLimit: 0.5 });
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const refused = assert.rejects(ask('brood'), /gave no answer in 3 s\. Make it flush/);
  // The clock stands still, so the limit cannot come before Python has started.
  const deadline = performance.now() + 60_000;
  while (!hasChild() && performance.now() < deadline) await new Promise(setImmediate);
  assert.ok(hasChild());
  t.mock.timers.tick(3000);
  t.mock.timers.reset();
  await refused;
  await until('both are gone', () => processes().length === 0);
});

test('a second answer ends the command, which is reported though nobody is waiting', async (t) => {
  const failures = [];
  const { ask } = started(t, { onFailure: (error) => failures.push(error.problem) });
  await ask('twice');
  await until('it is reported', () => failures.length);
  assert.deepEqual(failures, ['The command answered a request that is not open.']);
});

test('it is not started again until a growing pause is over, and an answer ends the pauses', async (t) => {
  let now = 0;
  const { ask, requests } = started(t, { clock: () => now });
  const crash = () => assert.rejects(ask('exit'), /no model\. It must keep/);
  await crash();
  await crash();
  await assert.rejects(ask('web'), /exited with code 1: ValueError: no model\. It is left for 1 s more.*no model/s);
  now += 1000;
  await crash();
  await assert.rejects(ask('web'), /left for 2 s more/);
  assert.equal(requests().length, 3);
  now += 2000;
  await ask('web');
  await crash();
  assert.deepEqual((await ask('web')).values, [1]);
});

test('requests that have waited too long are refused, so a slow command builds no backlog', async (t) => {
  let now = 0;
  const { ask } = started(t, { clock: () => now });
  const [first, second] = [ask('one'), ask('other')];
  await new Promise(setImmediate);
  now += 361_000;
  await Promise.all([first, assert.rejects(second, /has fallen behind/)]);
});

test('a negative forecast is 0, and Edgetide’s token stays with Edgetide', async (t) => {
  process.env.EDGETIDE_TOKEN = 'made up';
  t.after(() => delete process.env.EDGETIDE_TOKEN);
  const { ask } = started(t);
  assert.deepEqual((await ask('negative')).values, [0]);
  assert.equal((await ask('environment')).note, 'clean');
});

test('a program that cannot be run is named', async (t) => {
  await assert.rejects(started(t, { words: ['no-such-program'] }).ask('web'), /"no-such-program" is not found/);
  await assert.rejects(started(t, { words: [import.meta.filename] }).ask('web'), /may not be run/);
  await assert.rejects(
    started(t, { words: [`${import.meta.filename}/x`] }).ask('web'),
    /cannot be started.*Install it/,
  );
});
