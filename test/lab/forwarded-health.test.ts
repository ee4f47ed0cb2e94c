import assert from 'node:assert/strict';
import { test } from 'node:test';
import { instancesIn, settled } from '../support/bench.ts';
import { moods } from '../support/moods.ts';
import { until } from '../support/until.ts';
import { startFrontBench } from './harness/front-bench.ts';

const NAME = 'web.edge.test';

test('HAProxy passes over an unready instance but keeps its clients, and sends to all when none is ready', async (t) => {
  const bench = await startFrontBench(t);
  const guest = moods();
  const both = await bench.run('web', { replicas: { min: 2 }, builds: { main: guest.run } });
  const [sick, well] = both;
  const takers = async () => {
    const seen = new Set();
    for (let client = 0; client < 6; client++) seen.add((await bench.ask(80, NAME)).echo.instance);
    return [...seen].sort().join();
  };
  const all = [sick.id, well.id].sort().join();
  const streams = await Promise.all([1, 2].map(() => fetch(`http://${bench.address}/stream`)));
  t.after(() => Promise.allSettled(streams.map(({ body }) => body.cancel())));

  guest.set(`${sick.id}.sick`);
  await until('one has left', () => instancesIn(bench.fleet, 'ready').length === 1);
  assert.equal(bench.fleet.instances.get(sick.id)?.state, 'unready');
  await until('only the other takes clients', async () => (await takers()) === well.id);

  guest.set('sick');
  await until('both are unready', () => instancesIn(bench.fleet, 'unready').length === 2);
  await until('both take clients', async () => (await takers()) === all);
  assert.deepEqual(await bench.lookUp(), [bench.address]);
  await until('each has just its stream', () => both.every(({ id }) => bench.fleet.connections.of(id).open === 1));

  guest.clear('sick');
  guest.clear(`${sick.id}.sick`);
  await settled(bench.fleet, 2);
  await until('both take clients again', async () => (await takers()) === all);
});

test('an instance’s errors are the 5xx answers that its clients got, and no probe’s', async (t) => {
  const bench = await startFrontBench(t);
  const guest = moods();
  const [{ id }] = await bench.run('web', { health: undefined, builds: { main: guest.run } });
  await until('it is counted', () => bench.fleet.connections.of(id));
  guest.set('sick');
  const statuses = [];
  for (const path of ['/crash', '/200', '/404', '/500', '/503'])
    statuses.push((await bench.ask(80, NAME, { path })).status);
  assert.deepEqual(statuses, [502, 200, 404, 500, 503]);
  await until('it has missed probes', () => bench.fleet.instances.get(id)?.state !== 'ready');
  const { requests, errors } = bench.status().instances[0].connections;
  assert.deepEqual({ requests, errors }, { requests: 5, errors: 3 });
});
