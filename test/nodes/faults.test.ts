import assert from 'node:assert/strict';
import { test } from 'node:test';
import { errorLineOf } from '../../lib/forecast/command/error-line.ts';
import { formatError } from '../../lib/model/units.ts';
import { SenderStatus } from '../../nodes/common/sender-status.ts';
import { until } from '../support/until.ts';
import { compare, functionNode } from './comparing.ts';

const FAULTS = [
  ['msg.payload = NaN; return msg', 'The forecast was NaN, not a number'],
  ['msg.payload = -3; return msg', 'The forecast was negative (-3)'],
  ['delete msg.payload; return msg', 'The forecast was missing'],
  ['throw new Error("no model")', 'no model'],
];

for (const receiver of ['optimizer', 'scoreboard']) {
  test(`a predictor that is wired to the ${receiver} has its fault under its own node`, async (t) => {
    const extra = FAULTS.map(([func], at) => functionNode(`bad${at}`, func, 'join'));
    const run = await compare(t, { extra: [...extra, { id: 'join', type: 'junction', wires: [[receiver]] }] });
    for (const [at, [, fault]] of FAULTS.entries()) {
      await run.live(0, 10, [`bad${at}`]);
      assert.deepEqual(run.status(`bad${at}`), { fill: 'red', shape: 'ring', text: `web: ${fault}` });
    }
  });
}

test('a predictor that always throws is ranked last with its fault, live and in a replay', async (t) => {
  const feeds = ['broken', 'last'];
  const extra = [functionNode('broken', 'throw new Error("no model")'), functionNode('last', 'return msg')];
  const run = await compare(t, { feeds, extra, scoreboard: { inCharge: 'last' } });
  const standings = ({ payload }) => payload.map(({ predictor, missed, fault }) => [predictor, missed, fault]);
  const expected = (missed) => [
    ['last', 0, undefined],
    ['broken', missed, 'no model'],
  ];
  for (const row of [0, 1, 2]) await run.live(row, 10, feeds);
  assert.deepEqual(standings(run.rankings.at(-1)), expected(2));
  await run.replay();
  assert.deepEqual(standings(await until('it ends', () => run.rankings.find(({ final }) => final))), expected(59));
});

test('a predictor that has recovered gets its status back', async () => {
  const shown = [];
  const node = { id: 'own', status: ({ fill }) => shown.push(fill) };
  const status = new SenderStatus(() => 30);
  for (const [seconds, fault] of [[0, 'NaN'], [30], [90], [120]]) {
    status.note(node, 'web', fault, seconds * 1000);
    await new Promise(setImmediate);
  }
  assert.deepEqual(shown, ['red', 'green', undefined]);
});

test('no demand gives no error figure, and the closer forecast still leads', async (t) => {
  const extra = [250, 5].map((value) => functionNode(`says ${value}`, `msg.payload = ${value}; return msg`));
  const run = await compare(t, { extra, scoreboard: { order: 'error', inCharge: 'says 5' } });
  for (const row of [0, 1]) await run.live(row, 0, ['says 250', 'says 5']);
  const { payload, summary } = run.rankings.at(-1);
  assert.deepEqual(
    payload.map(({ predictor, error }) => `${predictor}: ${error}`),
    ['says 5: null', 'says 250: null'],
  );
  assert.match(summary, /no demand$/);
  assert.deepEqual([formatError(0.25), formatError(250)], ['25%', '>999%']);
});

test('a core host that is not in the fleet is named under the optimizer', async (t) => {
  const run = await compare(t, { optimizer: { coreHost: 'core-9' } });
  assert.equal(run.status('optimizer').text, 'the core host core-9 is not in the fleet');
  await run.live(0, 5, ['optimizer']);
  const { fill, text } = run.status('optimizer');
  assert.deepEqual([fill, text], ['yellow', 'web 5 → 1: the core host core-9 is not in the fleet']);
});

test('a crash is told by the line that names its error', () => {
  const printed = [
    'Traceback (most recent call last):\n  File "a.py", line 1\n    fit()\nValueError: no model',
    '/a.js:1\nfit();\n^\n\nReferenceError: fit is not defined\n    at main (/a.js:1:1)\n\nNode.js v24.0.0',
    'loading\nout of memory.',
    '',
  ];
  const lines = ['ValueError: no model', 'ReferenceError: fit is not defined', 'out of memory', undefined];
  assert.deepEqual(printed.map(errorLineOf), lines);
});
