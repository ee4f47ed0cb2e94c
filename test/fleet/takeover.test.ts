import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { instancesIn, settled } from '../support/bench.ts';
import { idsOn, startPair } from '../support/pair.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';

const idsOf = (instances) => instances.map(({ id }) => id).sort();

/** Returns every ID that the agents report from now on. */
function watchIds(agents) {
  const ids = new Set(agents.flatMap(idsOn));
  for (const { instances } of agents) instances.on('event', ({ instance }) => instance && ids.add(instance.id));
  return ids;
}

function handOver({ one, two }) {
  one.election.set({});
  two.election.set({ epoch: 2 });
}

// Intervals are 30 s and no flow runs, so nothing here waits for a forecast.
describe('a new leader', { concurrency: 3 }, () => {
  test('adopts starts in flight, even unheard of, and starts just what its target still lacks', async (t) => {
    const builds = { main: { runtime: 'process', command: GUEST, env: { LISTEN_AFTER_MS: '1500' } } };
    const pair = await startPair(t, guestService({ builds }), ['a', 'b']);
    const { one, two, agents } = pair;
    const ids = watchIds(agents);
    two.fleet.instances.report = () => undefined;
    one.fleet.scale('web', 3, 'A test asks.');
    await until('three are starting', () => ids.size === 3);
    delete two.fleet.instances.report;
    two.fleet.targets.adopt('web', { count: 4 });
    handOver(pair);
    assert.deepEqual(idsOf(await settled(two.fleet, 4)), [...ids].sort());
  });

  test('keeps a rise that reached the agents but not the catalogue, until the flow decides', async (t) => {
    const pair = await startPair(t, guestService());
    const { one, two } = pair;
    one.fleet.scale('web', 3, 'A test asks.');
    const running = idsOf(await settled(two.fleet, 3));
    handOver(pair);
    const { before, after, reason } = await until('it decides', () =>
      two.events.find(({ type }) => type === 'decision'),
    );
    assert.deepEqual([before, after, reason], [1, 3, 'The last leader left them running.']);
    assert.deepEqual(idsOf(instancesIn(two.fleet, 'ready')), running);
    two.fleet.scale('web', 2, 'A test asks.');
    await settled(two.fleet, 2);
  });

  test('finishes a rollout with the instances that it had started', async (t) => {
    const guest = { runtime: 'process', command: GUEST };
    const rollout = { steps: [50], stepTime: 2 };
    const pair = await startPair(t, guestService({ builds: { blue: guest, green: guest }, rollout }));
    const { one, two, agents } = pair;
    await settled(one.fleet, 1);
    const ids = watchIds(agents);
    await one.fleet.services.swap('web', 'green');
    await until('it is half way', () => one.fleet.service('web').rollout.share === 0.5);
    one.election.set({});
    const { service } = two.fleet.service('web');
    await two.fleet.store.catalogue.putService(one.fleet.service('web'), Date.now());
    two.fleet.serviceStored('web', service);
    two.election.set({ epoch: 2 });
    await until('it is done', () => two.fleet.service('web').rollout.state === 'done');
    const [{ build }] = await settled(two.fleet, 1);
    assert.deepEqual([build, ids.size], ['green', 2]);
  });

  test('keeps such a rise in a rollout too, without counting both sides', async (t) => {
    const guest = { runtime: 'process', command: GUEST };
    const rollout = { steps: [50], stepTime: 600 };
    const pair = await startPair(t, guestService({ builds: { blue: guest, green: guest }, rollout }));
    const { one, two } = pair;
    one.fleet.scale('web', 3, 'A test asks.');
    await settled(one.fleet, 3);
    await one.fleet.services.swap('web', 'green');
    const running = idsOf(await settled(two.fleet, 5));
    const { service } = two.fleet.service('web');
    await two.fleet.store.catalogue.putService(one.fleet.service('web'), Date.now());
    two.fleet.serviceStored('web', service);
    handOver(pair);
    const { before, after } = await until('it decides', () => two.events.find(({ type }) => type === 'decision'));
    assert.deepEqual([before, after], [1, 3]);
    assert.deepEqual(idsOf(instancesIn(two.fleet, 'ready')), running);
  });

  test('replaces what ran on a host that went with the old leader', async (t) => {
    const pair = await startPair(t, guestService({ replicas: { min: 2, max: 5 } }), ['a', 'b']);
    const { two, agents } = pair;
    await settled(two.fleet, 2);
    two.fleet.links.client('b').events = () => assert.fail('It is cut off.');
    handOver(pair);
    await until(
      'both run on the other',
      () => two.fleet.instances.onHost('a').filter(({ readyAt }) => readyAt).length === 2,
    );
    assert.equal(two.fleet.hosts.get('b').state, 'unreachable');
    assert.equal(idsOn(agents[0]).length, 2);
  });

  test('waits for the snapshot of a host whose link was being made again', async (t) => {
    const pair = await startPair(t, guestService());
    const { two } = pair;
    const client = two.fleet.links.client('a');
    client.events = () => assert.fail('It is cut off.');
    two.fleet.links.claimAll();
    await until('the link is down', () => two.fleet.hosts.get('a').state === 'connecting');
    delete client.events;
    handOver(pair);
    assert.equal(two.fleet.hosts.settled, false);
    await until('it plans', () => two.fleet.hosts.settled);
    assert.equal(two.fleet.hosts.get('a').state, 'up');
  });
});
