import assert from 'node:assert/strict';
import { test } from 'node:test';
import { StatusDigest } from '../../nodes/common/status-line.ts';
import { until } from '../support/until.ts';
import { NAMES, NO_DNS, runFlow, shipped } from './flow.ts';

const ON_CANVAS = NAMES.filter((name) => name !== 'fleet');
const nodeOf = (name, settings) => ({ id: `a-${name}`, type: `edgetide-${name}`, fleet: 'fleet', ...settings });

test('every node has a status from its start', async (t) => {
  // The sample would start three agents, and is seen in the tests of an install.
  const names = ON_CANVAS.filter((name) => !['sample', 'balancer'].includes(name));
  const run = await runFlow(t, shipped('loop', { extra: names.map((name) => nodeOf(name)) }));
  for (const id of ['balancer', ...names.map((name) => `a-${name}`)]) assert.ok(run.status(id).text, id);
  assert.deepEqual(run.status('a-ema'), { fill: 'grey', shape: 'ring', text: 'waiting for demand' });
});

test('a node that cannot start tells Catch nodes, once, and shows red', async (t) => {
  const run = await runFlow(
    t,
    shipped('loop', { ...NO_DNS, extra: ON_CANVAS.map((name) => nodeOf(name, { version: 99 })) }),
  );
  await until('all have told', () => run.errors.length >= ON_CANVAS.length);
  const ids = ON_CANVAS.map((name) => `a-${name}`);
  assert.deepEqual(run.errors.map(({ error }) => error.source.id).sort(), ids.toSorted());
  for (const id of ids) assert.equal(run.status(id).fill, 'red', id);
});

test('a message that a node cannot use reaches Catch nodes', async (t) => {
  const names = ['auto', 'ema', 'sarima', 'optimizer', 'operator', 'replay', 'scoreboard'];
  const run = await runFlow(t, shipped('loop', { ...NO_DNS, extra: names.map((name) => nodeOf(name)) }));
  for (const name of names) {
    run.send(`a-${name}`, { payload: 'no topic', mark: name });
    const { error } = await until(`${name} has told`, () => run.errors.find(({ mark }) => mark === name));
    assert.equal(error.source.id, `a-${name}`);
  }
});

test('a fault of the fleet’s reaches a tab’s Catch nodes once', async (t) => {
  const run = await runFlow(t, shipped('loop', NO_DNS));
  for (const message of ['The disk is full.', 'It still is.']) run.fleet().nameServers.onFault(message);
  await until('the second is caught', () => run.errors.some(({ error }) => error.message === 'It still is.'));
  assert.deepEqual(
    run.errors.map(({ error }) => error.message),
    ['The disk is full.', 'It still is.'],
  );
});

test('with several services, a status names one and counts the rest', async (t) => {
  const run = await runFlow(t, shipped('loop', { ...NO_DNS, extra: [nodeOf('ema', { n: 1 })] }));
  for (const topic of ['web', 'shop', 'chat']) run.send('a-ema', { topic, payload: 100 });
  await until('it shows', () => run.status('a-ema').text === 'chat 100 → 100 (+2 more)');
});

test('a topic in trouble is shown until it is well, or no longer heard of', () => {
  const [well, unwell] = [
    { fill: 'green', text: 'well' },
    { fill: 'yellow', text: 'unwell' },
  ];
  const digest = new StatusDigest();
  digest.note('shop', unwell, 1);
  digest.note('web', well, 2);
  assert.deepEqual(digest.sum(well, 0), { ...unwell, others: 1 });
  digest.note('shop', well, 3);
  assert.deepEqual(digest.sum(well, 0), { ...well, others: 1 });
  digest.note('shop', unwell, 4);
  digest.note('web', well, 5);
  assert.deepEqual(digest.sum(well, 4), { ...well, others: 0 });
});
