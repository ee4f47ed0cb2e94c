import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { decide } from '../../lib/optimizer/decide.ts';
import { instancesIn, startBench } from '../support/bench.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import {
  CONTAINER,
  CRASHING_CONTAINER,
  containerService,
  virtualBench,
  virtualSites,
} from '../support/virtual-bench.ts';

const builds = { blue: CONTAINER, green: CONTAINER };
const QUICK = { stepTime: 0 };

/** Each site has one host of its own name, with room for so many instances. */
async function withSites(t, room, service) {
  const { bench } = await virtualSites(t, room);
  bench.fleet.interval = 86_400;
  await bench.fleet.apply(containerService({ builds, rollout: QUICK, ...service }));
  return Object.assign(bench, { want: (site, count) => bench.fleet.scale('web', count, 'A test asks.', site) });
}

async function runs(bench, ...expected) {
  const found = () =>
    bench.fleet.instances
      .ofService('web')
      .map(({ host, build, state }) => `${host} ${build}${state === 'ready' ? '' : ` ${state}`}`);
  await bench.until('it runs them', () => `${found().sort()}` === `${expected}`).catch(() => undefined);
  assert.deepEqual(found().sort(), expected);
}

function watchReady({ fleet }) {
  let least = instancesIn(fleet, 'ready').length;
  fleet.subscribe(() => {
    least = Math.min(least, instancesIn(fleet, 'ready').length);
  });
  return () => least;
}

describe('features that meet on real processes', () => {
  test('under a goal a lookup wakes the warm instance, and a burst adds to its build', async (t) => {
    const bench = await startBench(t, { ttl: 0 });
    const { fleet } = bench;
    const guest = { runtime: 'process', command: GUEST };
    await fleet.apply(
      guestService({
        builds: { blue: guest, green: guest },
        goal: 'fastest-start',
        replicas: { min: 0, max: 4, warm: 1 },
      }),
    );
    const warm = await until('one is warm', () => instancesIn(fleet, 'warm')[0]);
    assert.deepEqual(await until('it answers', async () => (await bench.lookUp())[0]), warm.address);
    const { decision } = decide(undefined, { burst: 50 }, fleet.scaling.input('web'), {}, Date.now());
    const shares = (await fleet.setTarget(decision)).builds;
    assert.equal(decision.after, 3);
    await until(
      'three serve',
      () => instancesIn(fleet, 'ready').length === 3 && instancesIn(fleet, 'warm').length === 1,
    );
    for (const { build, count } of shares)
      assert.equal(instancesIn(fleet, 'ready').filter((each) => each.build === build).length, count);
    assert.deepEqual([fleet.instances.ofService('web').length, fleet.instances.get(warm.id).state], [4, 'ready']);
  });
});

describe('features that meet', () => {
  test('a mix runs nothing at a site without clients', async (t) => {
    const { fleet } = await withSites(t, { north: 9, south: 9 }, { use: { blue: 80, green: 20 } });
    const after = (payload) => decide(undefined, { payload }, fleet.scaling.input('web@north'), {}, 0).decision.after;
    assert.deepEqual([after(0), after(0.1), after(1), after(100)], [0, 0, 2, 5]);
  });

  test('a mix leaves a site that cannot run all its builds to one that can', async (t) => {
    const narrow = { blue: CONTAINER, green: { ...CONTAINER, hosts: ['south'] } };
    const bench = await withSites(t, { north: 9, south: 9 }, { builds: narrow });
    bench.want('north', 2);
    await runs(bench, 'north blue', 'north blue');
    const least = watchReady(bench);
    await bench.fleet.apply({ ...bench.fleet.service('web').service, use: { blue: 50, green: 50 } });
    await runs(bench, 'south blue', 'south green');
    await bench.until('it is done', () => bench.status().rollout.state === 'done');
    assert.deepEqual([least(), bench.status().problem], [2, undefined]);
  });

  test('a full site makes room for a mix that keeps its build, and for a goal whose base is elsewhere', async (t) => {
    const bench = await withSites(t, { north: 2, south: 9 });
    bench.want('north', 2);
    await runs(bench, 'north blue', 'north blue');
    const least = watchReady(bench);
    await bench.fleet.apply({ ...bench.fleet.service('web').service, use: { blue: 70, green: 30 } });
    await runs(bench, 'north blue', 'north green');
    const goal = { use: 'blue', goal: 'least-memory', base: { build: 'green', host: 'south', count: 1 } };
    await bench.fleet.apply({ ...bench.fleet.service('web').service, ...goal });
    await runs(bench, 'north blue', 'north blue');
    await bench.until('it is done', () => bench.status().rollout.state === 'done');
    assert.equal(least(), 2);
  });

  test('a swap that cannot start leaves every site’s instances alone', async (t) => {
    const broken = { blue: CONTAINER, green: CRASHING_CONTAINER };
    const bench = await withSites(t, { north: 9, south: 9 }, { builds: broken });
    bench.want('north', 2);
    await runs(bench, 'north blue', 'north blue');
    const hosts = new Set();
    bench.fleet.subscribe(({ instance }) => instance && hosts.add(`${instance.host} ${instance.build}`));
    await bench.fleet.services.swap('web', 'green');
    await bench.until('it is rolled back', () => bench.status().rollout.state === 'rolled-back');
    await runs(bench, 'north blue', 'north blue');
    assert.deepEqual([...hosts], ['north green']);
  });

  test('under a goal, one broken build sends nothing to another site', async (t) => {
    const mixed = { blue: CRASHING_CONTAINER, green: CONTAINER };
    const fields = { builds: mixed, goal: 'least-memory', replicas: { min: 0 } };
    const bench = await withSites(t, { north: 9, south: 9 }, fields);
    const hosts = new Set();
    bench.fleet.subscribe(({ instance }) => instance && hosts.add(instance.host));
    bench.want('north', 1);
    await runs(bench, 'north green');
    bench.want('north', 3);
    await runs(bench, 'north green', 'north green', 'north green');
    assert.deepEqual([...hosts], ['north']);
  });

  test('a decision that spills is returned as it was recorded, with its builds', async (t) => {
    const bench = await withSites(t, { north: 1, south: 9 }, { goal: 'least-memory', replicas: { min: 0 } });
    const { runs, builds, reason } = await bench.want('north', 2);
    const recorded = bench.fleet.targets.lastDecision('web', 'north');
    assert.deepEqual([runs, builds, reason], [1, [{ build: 'blue', count: 1 }], recorded.reason]);
  });

  test('a pause moves nothing that the minimum keeps at another site', async (t) => {
    const bench = await withSites(t, { north: 9, south: 9 }, { replicas: { min: 2 } });
    bench.want('north', 1);
    const counts = () => bench.fleet.reconciler.planOf('web').allocations.map(({ count }) => count);
    assert.deepEqual(counts(), [0, 1, 1]);
    await bench.fleet.scaling.hold('web', { kind: 'paused' });
    assert.deepEqual(counts(), [0, 1, 1]);
  });

  test('a swap to a weaker build makes up the capacity of each site', async (t) => {
    const weaker = { blue: CONTAINER, green: { ...CONTAINER, capacity: 15 } };
    const bench = await withSites(t, { north: 9, south: 9 }, { builds: weaker });
    for (const site of ['north', 'south']) bench.want(site, 1);
    await runs(bench, 'north blue', 'south blue');
    await bench.fleet.services.swap('web', 'green');
    await runs(bench, 'north green', 'north green', 'south green', 'south green');
  });

  test('an apply that raises the minimum for a weaker build does not raise it twice', async (t) => {
    const { bench } = await virtualBench(t, ['a'], { ttl: 0 });
    const { fleet } = bench;
    await fleet.apply(containerService({ builds }));
    await bench.settled(1);
    const { service } = await fleet.apply(
      containerService({ builds, use: 'green', capacity: 10, replicas: { min: 2 } }),
    );
    assert.equal(fleet.targets.of(service).count, 2);
  });

  test('a secret’s new value goes on rolling out after a restart, also with a base at the core', async (t) => {
    const { bench } = await virtualBench(t, ['core', 'edge'], { ttl: 0 });
    await bench.fleet.secrets.set('key', Buffer.from('one'));
    const base = { build: 'green', host: 'core', count: 1 };
    const fields = { builds, use: 'blue', goal: 'fastest-start', base, env: { GREETING: { secret: 'key' } } };
    const service = (stepTime) => containerService({ ...fields, replicas: { min: 3 }, rollout: { stepTime } });
    await bench.fleet.apply(service(3600));
    await runs(bench, 'core green', 'edge blue', 'edge blue');
    await bench.fleet.secrets.set('key', Buffer.from('two'), 1);
    await bench.until('a step is taken', () => bench.status().rollout.share === 0.1);
    await bench.restart();
    const least = watchReady(bench);
    await bench.fleet.apply(service(0));
    await bench.until('it is done', () => bench.status().rollout.state === 'done');
    await runs(bench, 'core green', 'edge blue', 'edge blue');
    assert.ok(bench.status().instances.every(({ revision, outgoing }) => revision > 1 && !outgoing));
    assert.equal(least(), 3);
  });
});
