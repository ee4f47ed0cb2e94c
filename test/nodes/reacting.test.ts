import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lookUp } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { runFlow, runVirtualFlow, shipped } from './flow.ts';

const demandNode = (id, service = 'web') => ({ id, type: 'edgetide-demand', service, wires: [] });
const loopWith = (...extra) => shipped('loop', { balancer: { port: 0, count: 'lookups' }, extra });

function follow(run) {
  const events = [];
  run.fleet().subscribe((event) => events.push(event));
  return (wanted) => events.filter(({ type }) => type === wanted);
}

test('a figure above zero wakes a sleeping service; zero and a replay do not', async (t) => {
  const run = await runFlow(t, loopWith(demandNode('demand')));
  await run.fleet().apply(guestService({ replicas: { min: 0 } }));
  const seen = follow(run);
  run.send('demand', { payload: 9, replay: 'a' });
  run.send('demand', { payload: 0 });
  await until('zero is shown', () => run.status('demand').text === 'web 0');
  assert.deepEqual(seen('decision'), []);

  run.send('demand', { payload: 3 });
  run.send('demand', { payload: 4 });
  await until('the last is shown', () => run.status('demand').text === 'web 4');
  assert.deepEqual(
    seen('decision').map(({ before, after, reason }) => [before, after, reason]),
    [[0, 1, 'Its outside demand woke it. 1 cannot start: the fleet has no hosts.']],
  );
});

test('lookups are no burst for a service with outside demand, as they are for another', async (t) => {
  const run = await runFlow(t, loopWith(demandNode('demand')));
  const seen = follow(run);
  await run.fleet().apply(guestService());
  await run.fleet().apply(guestService({ name: 'other', port: 81 }));
  const port = await until('DNS listens', () => run.fleet().nameServers.status()[0]?.port);
  // In this order, so that by the time of the other's burst, web's lookups have been seen too.
  for (const name of ['web', 'other'])
    await Promise.all(Array.from({ length: 100 }, () => lookUp(port, `${name}.edge.test`)));
  await until('the other has a burst', () => seen('burst').some(({ service }) => service === 'other'));
  assert.deepEqual(new Set(seen('burst').map(({ service }) => service)), new Set(['other']));
});

test('a second node for one service is refused, until the first is deleted', async (t) => {
  const run = await runFlow(t, loopWith(demandNode('first'), demandNode('second')));
  await run.fleet().apply(guestService());
  const figure = () => run.fleet().outside.demand('web', 1, performance.now());
  assert.deepEqual(run.status('second').fill, 'red');
  run.send('first', { payload: 5 });
  run.send('second', { payload: 50 });
  const { error } = await until('it is caught', () => run.errors.find(({ payload }) => payload === 50));
  assert.match(error.message, /^Another node already reports the demand of web\./);
  assert.equal(figure(), 5);

  await run.redeploy(loopWith(demandNode('second')));
  run.send('second', { payload: 50 });
  await until('its figure counts', () => figure() === 50);
});

test('a node with no service says so', async (t) => {
  const run = await runFlow(t, loopWith(demandNode('blank', ' ')));
  assert.equal(run.status('blank').fill, 'red');
  assert.match(run.status('blank').text, /^The service is not valid/);
});

async function serve(t, flow, changes) {
  const run = await runVirtualFlow(t, flow);
  const events = [];
  run.fleet().subscribe((event) => events.push(event));
  await run.fleet().apply(guestService(changes));
  const port = await until('DNS listens', () => run.fleet().nameServers.status()[0]?.port);
  const lookUps = (count) => Promise.all(Array.from({ length: count }, () => lookUp(port)));
  return { ...run, lookUps, seen: (type) => events.filter((event) => event.type === type) };
}

test('in the default flow a burst sets the target at once, and no predictor sees a part of an interval', async (t) => {
  const run = await serve(t, shipped('loop', { balancer: { port: 0, count: 'lookups' } }), { replicas: { max: 5 } });
  await run.lookUps(100);
  await run.passUntil('the target has risen', () => run.applied.at(-1)?.payload >= 3);
  assert.match(run.applied.at(-1).decision.reason, /^A burst of \d+ needs/);
  assert.match(run.status('balancer').text, /^web burst of/);
  assert.deepEqual(run.forecasts, []);
});

test('in the default flow, a flood of lookups with no connections is no reason for a second instance', async (t) => {
  const run = await serve(t, shipped('loop', { fleet: { interval: 3 } }));
  await run.passUntil('a flooded interval has ended', async () => (await run.lookUps(100)) && run.forecasts.length > 1);
  assert.deepEqual([run.seen('burst'), run.applied.filter(({ payload }) => payload > 1)], [[], []]);
});

test('the paper’s flow waits for the interval, however many come', async (t) => {
  const run = await serve(t, shipped('paper-ema', { fleet: { interval: 3 } }));
  await run.passUntil('the target has risen', async () => (await run.lookUps(100)) && run.applied.at(-1)?.payload > 1);
  assert.deepEqual(run.seen('burst'), []);
});

test('a forecast that never falls keeps no unused service up, and the paper’s flow wakes it too', async (t) => {
  const predictor = { type: 'function', func: 'msg.payload = 100; return msg', outputs: 1 };
  const run = await serve(t, shipped('paper-ema', { fleet: { interval: 3 }, predictor }), {
    replicas: { min: 0, idle: 15 },
  });
  const changes = () => run.seen('decision').flatMap(({ before, after }) => (before === after ? [] : after));
  await run.passUntil('the flow has decided', () => run.applied.length > 0);
  await run.lookUps(1);
  await run.passUntil('it has stopped', () => changes().includes(0));
  const decided = run.applied.length;
  await run.passUntil('the flow has decided twice more', () => run.applied.length >= decided + 2);
  assert.deepEqual(changes(), [1, 5, 0]);
  assert.equal(run.applied.at(-1).decision.reason, 'Asleep until the next lookup.');
});

test('a flow with only a balancer wakes a service too', async (t) => {
  const flow = shipped('loop').filter(({ id }) => !['predictor', 'optimizer', 'operator'].includes(id));
  const run = await serve(t, flow, { replicas: { min: 0 } });
  await run.lookUps(3);
  assert.deepEqual(
    run.seen('decision').map(({ after }) => after),
    [1],
  );
});

test('a burst adds nothing to a paused service, and does once it is resumed', async (t) => {
  const run = await serve(t, shipped('loop', { balancer: { port: 0, count: 'lookups' } }), { replicas: { max: 50 } });
  await run.fleet().scaling.hold('web', { kind: 'paused' });
  const taken = t.mock.method(run.fleet().nameServers, 'takeRecent');
  await run.lookUps(100);
  const reads = taken.mock.callCount();
  await run.passUntil('the lookups have been judged', () => taken.mock.callCount() > reads);
  assert.deepEqual([run.seen('burst'), run.fleet().scaling.input('web').current], [[], 1]);
  await run.fleet().scaling.resume('web');
  await run.passUntil('the target has risen', async () => (await run.lookUps(20)) && run.applied.at(-1)?.payload > 1);
  assert.ok(run.seen('burst').length > 0);
});
