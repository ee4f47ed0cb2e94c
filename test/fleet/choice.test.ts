import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { listProfiles } from '../../fleet/api/profile-list.ts';
import { parseHoldRequest } from '../../lib/model/hold.ts';
import { settled, startBench } from '../support/bench.ts';
import { GUEST, GUEST_PORT, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { CONTAINER, CRASHING_CONTAINER, containerService, virtualBench } from '../support/virtual-bench.ts';

const build = (word, env) => ({ ...CONTAINER, command: [word], env });
const places = (instances) => instances.map(({ host, build }) => `${host} ${build}`).sort();
const buildsOf = (instances) => instances.map(({ build }) => build).sort();

/** As an experiment does: under another name, which is then deleted. */
async function measure(bench, main) {
  await bench.fleet.apply(containerService({ name: 'trial', builds: { main } }));
  await bench.settled(1, 'trial');
  await bench.fleet.deleteService('trial');
  await bench.settled(0, 'trial');
}

describe('on a real agent', () => {
  test('a profile has all that was measured, serves other services, and outlasts a restart', async (t) => {
    const bench = await startBench(t, { ttl: 0 });
    await bench.fleet.apply(guestService({ name: 'trial' }));
    const [{ address }] = await settled(bench.fleet, 1, 'trial');
    await until('its CPU per request is known', async () => {
      await (await fetch(`http://${address}:${GUEST_PORT}/`, { headers: { connection: 'close' } })).text();
      return listProfiles(bench.fleet.state).profiles[0].figures.cpu;
    });
    await bench.fleet.deleteService('trial');
    await settled(bench.fleet, 0, 'trial');
    await bench.restartFleet();

    const builds = {
      same: { runtime: 'process', command: GUEST },
      other: { runtime: 'process', command: [...GUEST, 'other'] },
    };
    await bench.fleet.apply(guestService({ builds, replicas: { min: 0 } }));
    const { profiles, unmeasured } = listProfiles(bench.fleet.state, 'web');
    const [{ usedBy, measuredAs, figures }] = profiles;
    assert.deepEqual([profiles.length, usedBy, measuredAs, unmeasured], [1, ['web/same'], 'trial/main', ['web/other']]);
    for (const measure of ['boot', 'memory', 'latency']) assert.ok(figures[measure].median > 0, measure);
    assert.deepEqual([figures.removal.samples, figures.pull], [1, undefined]);
  });
});

describe('on simulated hosts', () => {
  test('the base runs at the core and the quickest starter at the edge, wherever the count comes from', async (t) => {
    const { bench } = await virtualBench(t, ['core', 'edge'], { ttl: 0 });
    const builds = { steady: build('steady', { LISTEN_AFTER_MS: 2500 }), quick: build('quick') };
    await measure(bench, builds.steady);
    const base = { build: 'steady', host: 'core', count: 1 };
    await bench.fleet.apply(containerService({ builds, goal: 'fastest-start', base, replicas: { min: 2 } }));
    assert.deepEqual(places(await bench.settled(2)), ['core steady', 'edge quick']);
    assert.match(bench.status().decision.reason, /Runs 1 steady as the base on core, 1 quick\.$/);

    const decision = await bench.fleet.scale('web', 3, 'A test asks.');
    assert.deepEqual(decision.builds, [base, { build: 'quick', count: 2 }]);
    assert.match(
      decision.reason,
      /^A test asks\. Fastest start: adds 1 of quick on edge at \d.*, against steady on edge at \d/,
    );
    const before = (await bench.settled(3)).map(({ id }) => id);

    await bench.restart();
    await bench.fleet.scaling.hold('web', parseHoldRequest({ kind: 'pinned', count: 4 }));
    const after = await bench.settled(4);
    assert.deepEqual(places(after), ['core steady', 'edge quick', 'edge quick', 'edge quick']);
    assert.equal(after.filter(({ id }) => before.includes(id)).length, 3);
    assert.ok(bench.status().instances.every(({ outgoing }) => !outgoing));
  });

  test('each site chooses among the builds that its own hosts may run', async (t) => {
    const { bench } = await virtualBench(t, ['a', 'b'], { ttl: 0 });
    const { fleet } = bench;
    await fleet.sites.set('north', { networks: ['127.9.0.0/16'] });
    await fleet.links.move('b', 'north');
    const builds = { home: { ...build('home'), hosts: ['a'] }, away: build('away') };
    await fleet.apply(containerService({ builds, goal: 'least-memory', replicas: { min: 0 } }));
    fleet.scale('web', 1, 'A test asks.', 'default');
    assert.match(
      (await fleet.scale('web', 2, 'A test asks.', 'north')).reason,
      /Passed over for home: b is not.* Runs 2 away/,
    );
    assert.deepEqual(places(await bench.settled(3)), ['a home', 'b away', 'b away']);
  });

  test('after a rollback it chooses among the builds that ran before', async (t) => {
    const { bench } = await virtualBench(t, ['a'], { ttl: 0 });
    await bench.fleet.apply(containerService({ builds: { old: build('old') }, goal: 'fastest-start' }));
    await bench.settled(1);
    const builds = { broken: CRASHING_CONTAINER };
    await bench.fleet.apply(containerService({ builds, goal: 'fastest-start' }));
    await bench.until('it is rolled back', () => bench.status().rollout?.state === 'rolled-back');
    assert.deepEqual((await bench.fleet.scale('web', 2, 'A test asks.')).builds, [{ build: 'old', count: 2 }]);
    assert.deepEqual(buildsOf(await bench.settled(2)), ['old', 'old']);
    assert.equal(listProfiles(bench.fleet.state).profiles[0].figures.boot.samples, 2);
  });

  test('a build that fails to start gives its place to another, and `use` still has the last word', async (t) => {
    const { bench } = await virtualBench(t, ['a'], { ttl: 0 });
    const builds = { broken: CRASHING_CONTAINER, sound: build('sound'), spare: build('spare') };
    await bench.fleet.apply(containerService({ builds, goal: 'least-memory' }));
    assert.deepEqual(buildsOf(await bench.settled(1)), ['sound']);
    assert.match(bench.status().decision.reason, /Avoids broken after a failed start\. Runs 1 sound\./);
    assert.deepEqual(await bench.resolve('sound.web.edge.test'), await bench.resolve());

    await bench.fleet.apply(containerService({ builds, goal: 'least-memory', use: 'spare' }));
    await bench.until('it has moved', () =>
      bench.fleet.instances.ofService('web').every(({ build }) => build === 'spare'),
    );
    await bench.fleet.apply(containerService({ builds, use: 'sound' }));
    await bench.until('it is back', () =>
      bench.fleet.instances.ofService('web').every(({ build }) => build === 'sound'),
    );
  });
});

test('a goal and a base are checked', () => {
  const refuses = (changes, message) => assert.throws(() => guestService(changes), message);
  refuses({ goal: 'best' }, /goal must be one of fastest-start, least-cpu/);
  refuses({ base: { build: 'main' } }, /base needs a goal/);
  refuses({ goal: 'least-cpu', base: { build: 'typo' } }, /base.build must name one of the builds \(main\)/);
  refuses({ goal: 'least-cpu', use: { main: 1 } }, /goal cannot choose builds while `use` fixes a mix/);
});
