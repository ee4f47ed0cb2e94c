import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Wiring } from '../../nodes/common/wiring.ts';
import { until } from '../support/until.ts';
import { compare, functionNode } from './comparing.ts';

const RENAMED = { operator: { name: 'another name' } };
const constant = (id, value) => functionNode(id, `msg.payload = ${value}; return msg`);
const [LOW, HIGH] = [constant('low', 20), constant('high', 70)];

async function twoPredictors(t) {
  const run = await compare(t, { feeds: ['low', 'high'], extra: [LOW, HIGH], scoreboard: { inCharge: 'low' } });
  let row = 0;
  /** Resolves to the ranking after so many more intervals. */
  async function pass(intervals, to = ['low', 'high']) {
    for (const end = row + intervals; row < end; row++) await run.live(row, 50, to);
    return run.rankings.at(-1);
  }
  await pass(3);
  run.send('scoreboard', { inCharge: 'high' });
  return { ...run, pass };
}

for (const [what, changes, intervals, inCharge] of [
  ['an unrelated node is renamed', RENAMED, 4, 'high'],
  ['a predictor is moved', { low: { x: 500 } }, 4, 'high'],
  ['another is put in charge in the form', { scoreboard: { inCharge: 'nobody' } }, 4, 'nobody'],
  ['the scoreboard’s goal is changed', { scoreboard: { goal: 5 } }, 1, 'high'],
  ['a predictor is changed', { low: { func: 'return msg' } }, 1, 'high'],
  ['the one in charge is renamed', { high: { name: 'higher' } }, 1, 'low'],
  ['two predictors swap names', { high: { name: 'low' }, low: { name: 'high' } }, 1, 'low'],
]) {
  test(`after a deploy in which ${what}, ${intervals} intervals are scored and ${inCharge} is in charge`, async (t) => {
    const run = await twoPredictors(t);
    await run.deploy(changes);
    const ranking = await run.pass(2);
    assert.deepEqual([ranking.intervals, ranking.inCharge], [intervals, inCharge]);
    assert.doesNotMatch(ranking.summary, /\(/);
  });
}

test('a deleted predictor leaves the ranking, and its handover ends', async (t) => {
  const run = await twoPredictors(t);
  await run.deploy({ high: null });
  const { payload, inCharge } = await run.pass(2, ['low']);
  assert.deepEqual([payload.map(({ predictor }) => predictor), inCharge], [['low'], 'low']);
});

test('a deleted scoreboard’s scores and handover go with it', async (t) => {
  const run = await twoPredictors(t);
  await run.deploy({ scoreboard: null });
  await run.deploy({});
  assert.deepEqual(run.fleet().comparisons.view().boards, []);
  const { intervals, inCharge } = await run.pass(2);
  assert.deepEqual([intervals, inCharge], [1, 'low']);
});

async function reasonAfter(run, message) {
  const before = run.applied.length;
  run.send('optimizer', { topic: 'web', ...message });
  return (await until('it has decided', () => run.applied[before], 60_000, 1)).decision.reason;
}

for (const [what, deploys, isKept] of [
  ['an unrelated node is renamed', [RENAMED], true],
  ['the goal is changed', [{ optimizer: { goal: 1.01 } }], true],
  ['the damping is changed', [{ optimizer: { hold: 7 } }], false],
  ['the optimizer is deleted and put back', [{ optimizer: null }, {}], false],
  ['the forecasts come from another model', [], false],
]) {
  test(`the account of the goal ${isKept ? 'goes on' : 'starts again'} when ${what}`, async (t) => {
    const run = await compare(t);
    const forecast = { payload: 100, spread: 5, demand: 100, replay: 'a', predictor: 'one' };
    const AT_FIRST = /busy 10% of the time/;
    assert.match(await reasonAfter(run, forecast), AT_FIRST);
    const learn = () => run.send('optimizer', { topic: 'web', ...forecast });
    for (let count = 0; count < 20; count++) learn();
    await until('it has learned', () => run.applied.length === 21);
    for (const changes of deploys) await run.deploy(changes);
    const reason = await reasonAfter(run, { ...forecast, ...(deploys.length === 0 && { predictor: 'two' }) });
    assert.equal(AT_FIRST.test(reason), !isKept, reason);
  });
}

test('a deploy does not begin the damping’s hold again', async (t) => {
  const run = await compare(t, { optimizer: { hold: 100 } });
  const at = (seconds, payload) => reasonAfter(run, { payload, time: seconds * 1000, replay: 'a' });
  await at(0, 250_000);
  await run.deploy(RENAMED);
  assert.match(await at(60, 10), /Damping keeps \d+ for 40 s more/);
});

const FLOW = [
  { id: 'tab', type: 'tab', label: 'Loop' },
  { id: 'balancer', type: 'edgetide-balancer', wires: [['ema', 'sub']] },
  { id: 'ema', type: 'edgetide-ema', n: 3, wires: [['double']] },
  { id: 'double', type: 'function', name: 'double', func: 'a', wires: [['out']] },
  { id: 'out', type: 'link out', links: ['in'] },
  { id: 'in', type: 'link in', wires: [['board']] },
  { id: 'sub', type: 'subflow:own', wires: [['board']] },
  { id: 'own', type: 'subflow', env: [] },
  { id: 'inner', type: 'function', z: 'own', func: 'b' },
  { id: 'board', type: 'edgetide-scoreboard', z: 'tab' },
];
const wiringWith = (changes, extra = []) => new Wiring([...FLOW.map((n) => ({ ...n, ...changes[n.id] })), ...extra]);

test('a line-up changes with what makes the forecasts, and with nothing else', () => {
  const isSame = (changes) => wiringWith(changes).lineUpOf('board') === wiringWith({}).lineUpOf('board');
  const harmless = [
    { balancer: { name: 'dns', ttl: 5 } },
    { ema: { n: '3', name: 'first', x: 9, wires: [['double', 'debug']] } },
    { double: { libs: [], initialize: '', noerr: 0 } },
  ];
  const changing = [{ ema: { n: 4 } }, { double: { name: 'twice' } }, { inner: { func: 'c' } }, { out: { links: [] } }];
  assert.deepEqual([harmless.filter((each) => !isSame(each)), changing.filter(isSame)], [[], []]);
});

test('namesakes are told apart by their tabs, or else by their IDs', () => {
  const nameBeside = (other) =>
    wiringWith({}, [{ id: 'other', type: 'edgetide-scoreboard', ...other }]).distinctName('board', 'scoreboard');
  assert.deepEqual([{ name: 'mine' }, { z: 'elsewhere' }, { z: 'tab' }].map(nameBeside), [
    'scoreboard',
    'scoreboard (Loop)',
    'scoreboard (board)',
  ]);
});
