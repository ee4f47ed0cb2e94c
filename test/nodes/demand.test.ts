import assert from 'node:assert/strict';
import { test } from 'node:test';
import { lookUp } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { runFlow, shipped } from './flow.ts';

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
