import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { instancesIn } from '../support/bench.ts';
import { idsOn } from '../support/pair.ts';
import { BUILD, containerService, startVirtualPair } from './virtual-pair.ts';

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
describe('a new leader', () => {
  test('adopts starts in flight, even unheard of, and starts just what its target still lacks', async (t) => {
    const pair = await startVirtualPair(t, containerService(), 2);
    const { one, two, agents, until, settled } = pair;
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
    const pair = await startVirtualPair(t, containerService());
    const { one, two, until, settled } = pair;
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
    const rollout = { steps: [50], stepTime: 2 };
    const pair = await startVirtualPair(t, containerService({ builds: { blue: BUILD, green: BUILD }, rollout }));
    const { one, two, agents, until, settled } = pair;
    await settled(one.fleet, 1);
    const ids = watchIds(agents);
    await pair.finish(one.fleet.services.swap('web', 'green'));
    await until('it is half way', () => one.fleet.service('web').rollout.share === 0.5);
    one.election.set({});
    await two.fleet.store.catalogue.putService(one.fleet.service('web'), pair.clock.now());
    two.election.set({ epoch: 2 });
    await until('it is done', () => two.fleet.service('web').rollout.state === 'done');
    const [{ build }] = await settled(two.fleet, 1);
    assert.deepEqual([build, ids.size], ['green', 2]);
  });

  test('keeps such a rise in a rollout too, without counting both sides', async (t) => {
    const rollout = { steps: [50], stepTime: 600 };
    const pair = await startVirtualPair(t, containerService({ builds: { blue: BUILD, green: BUILD }, rollout }));
    const { one, two, until, settled } = pair;
    one.fleet.scale('web', 3, 'A test asks.');
    await settled(one.fleet, 3);
    await pair.finish(one.fleet.services.swap('web', 'green'));
    const running = idsOf(await settled(two.fleet, 5));
    await two.fleet.store.catalogue.putService(one.fleet.service('web'), pair.clock.now());
    handOver(pair);
    const { before, after } = await until('it decides', () => two.events.find(({ type }) => type === 'decision'));
    assert.deepEqual([before, after], [1, 3]);
    assert.deepEqual(idsOf(instancesIn(two.fleet, 'ready')), running);
  });

  test('replaces what ran on a host that went with the old leader', async (t) => {
    const pair = await startVirtualPair(t, containerService({ replicas: { min: 2, max: 5 } }), 2);
    const { two, agents, until, settled } = pair;
    await settled(two.fleet, 2);
    two.fleet.links.client('host-b').events = () => assert.fail('It is cut off.');
    handOver(pair);
    await until(
      'both run on the other',
      () => two.fleet.instances.onHost('host-a').filter(({ readyAt }) => readyAt).length === 2,
    );
    assert.equal(two.fleet.hosts.get('host-b').state, 'unreachable');
    assert.equal(idsOn(agents[0]).length, 2);
  });

  test('waits for the snapshot of a host whose link was being made again', async (t) => {
    const pair = await startVirtualPair(t, containerService());
    const { two, until } = pair;
    const client = two.fleet.links.client('host-a');
    client.events = () => assert.fail('It is cut off.');
    two.fleet.links.claimAll();
    await until('the link is down', () => two.fleet.hosts.get('host-a').state === 'connecting');
    delete client.events;
    handOver(pair);
    assert.equal(two.fleet.hosts.settled, false);
    await until('it plans', () => two.fleet.hosts.settled);
    assert.equal(two.fleet.hosts.get('host-a').state, 'up');
  });
});
