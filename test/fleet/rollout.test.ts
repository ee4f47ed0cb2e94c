import assert from 'node:assert/strict';
import { rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { GUEST, GUEST_PORT, guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { visit } from '../support/steady-load.ts';
import { until } from '../support/until.ts';
import { CONTAINER, CRASHING_CONTAINER, virtualBench } from '../support/virtual-bench.ts';

const guest = { runtime: 'process', command: GUEST };
const QUICK = { stepTime: 0.1 };
const ENDLESS = { stepTime: 3600 };
const buildsOf =
  (build) =>
  (rollout, { green, ...changes } = {}) =>
    guestService({ rollout, builds: { blue: build, green: { ...build, ...green }, red: build }, ...changes });
const twoBuilds = buildsOf(CONTAINER);
const twoRealBuilds = buildsOf(guest);

async function serve(t, service) {
  const { bench } = await virtualBench(t, ['a'], { ttl: 0 });
  return serveOn(bench, service, async () => {
    const [address] = await bench.resolve();
    return bench.ready().find((instance) => instance.address === address);
  });
}

async function serveReal(t, service) {
  const bench = await startBench(t, { ttl: 0 });
  Object.assign(bench, { until, settled: (count) => settled(bench.fleet, count) });
  return serveOn(bench, service, () => visit({ nameServer: bench.fleet.nameServers.status()[0], port: GUEST_PORT }));
}

/** `sendClient` resolves to something that names the `build` which the client reached. */
async function serveOn(bench, service, sendClient) {
  bench.fleet.interval = 86_400;
  await bench.fleet.apply(service);
  return Object.assign(bench, {
    first: await bench.settled(service.replicas.min),
    reaches: (state, share) =>
      bench.until(`it is ${state} at ${share}`, () => {
        const { rollout } = bench.status();
        return rollout?.state === state && rollout.share === share && rollout;
      }),
    builds: async (count) => (await bench.settled(count)).map(({ build }) => build).sort(),
    /** How many of 40 clients the green build answers. */
    async greenVisits() {
      let green = 0;
      for (let sent = 0; sent < 40; sent++) green += Number((await sendClient()).build === 'green');
      return green;
    },
  });
}

describe('a swap of real processes', { concurrency: 3 }, () => {
  test('rolls back when the new build misses its probes in a step, and tries again only when asked', async (t) => {
    const file = join(scratchDir(), 'broken');
    const bench = await serveReal(t, twoRealBuilds(ENDLESS, { green: { env: { FAIL_WITH_FILE: file } } }));
    await bench.fleet.services.swap('web', 'green');
    await bench.reaches('running', 0.1);
    writeFileSync(file, '');
    assert.match(
      (await bench.reaches('rolled-back', 0)).reason,
      /^It failed at 10% of the traffic\. web-\w+ on a: .*503/,
    );
    await bench.restartFleet();
    bench.scale(2);
    assert.deepEqual(await bench.builds(2), ['blue', 'blue']);
    assert.equal(bench.fleet.instances.get(bench.first[0].id).state, 'ready');
    const { service } = bench.fleet.service('web');
    assert.equal(service.use, 'green');

    rmSync(file);
    assert.equal((await bench.fleet.apply(service)).changed, true);
    await bench.reaches('running', 0.1);
  });

  test('rolls a changed release back, and a mended one out, through every step', async (t) => {
    const bench = await serveReal(t, twoRealBuilds(QUICK));
    const events = [];
    bench.fleet.subscribe(({ type, state, share }) => type === 'rollout' && events.push(`${state} ${share}`));
    await bench.fleet.apply(
      twoRealBuilds(QUICK, { builds: { blue: { ...guest, command: ['sh', '-c', 'echo oops; exit 3'] } } }),
    );
    assert.match((await bench.reaches('rolled-back', 0)).reason, /did not start in 2 attempts.*code 3.*oops/);
    await bench.fleet.apply(twoRealBuilds(QUICK, { env: { GREETING: 'mended' } }));
    await bench.reaches('done', 1);
    assert.equal((await settled(bench.fleet, 1))[0].revision, 3);
    assert.equal(events.join(), 'running 0,rolled-back 0,running 0,running 0.1,running 0.5,running 1,done 1');
  });

  test('holds a mix at its shares', async (t) => {
    const bench = await serveReal(t, twoRealBuilds(QUICK, { use: { blue: 80, green: 20 }, replicas: { min: 2 } }));
    assert.ok(Math.abs((await bench.greenVisits()) - 8) <= 1);
  });
});

describe('a swap', () => {
  test('keeps its step and its weights through a restart, scales meanwhile, and goes on', async (t) => {
    const bench = await serve(t, twoBuilds({ steps: [25], ...ENDLESS }));
    await bench.fleet.services.swap('web', 'green');
    const before = await bench.reaches('running', 0.25);
    await bench.restart();
    assert.deepEqual(bench.status().rollout, before);
    assert.ok(Math.abs((await bench.greenVisits()) - 10) <= 1);
    bench.propose(3);
    assert.deepEqual(await bench.builds(3), ['blue', 'blue', 'green']);

    await bench.fleet.apply(twoBuilds(QUICK, { use: 'green' }));
    assert.equal((await bench.reaches('done', 1)).since, before.since, 'an apply of the same release joins it');
    assert.deepEqual(await bench.builds(3), ['green', 'green', 'green']);
  });

  test('is replaced by a second one, and undone by a swap back, while the count is pinned', async (t) => {
    const bench = await serve(t, twoBuilds(ENDLESS));
    await bench.fleet.scaling.hold('web', { kind: 'pinned', count: 1 });
    await bench.fleet.services.swap('web', 'green');
    await bench.reaches('running', 0.1);
    assert.equal((await bench.fleet.services.swap('web', 'green')).changed, false);
    assert.equal((await bench.fleet.services.swap('web', 'red')).rollout.from, 'blue');
    await bench.reaches('running', 0.1);
    assert.deepEqual(await bench.builds(2), ['blue', 'red']);
    await bench.fleet.services.swap('web', 'blue');
    await bench.reaches('done', 1);
    assert.equal((await bench.settled(1))[0].id, bench.first[0].id);
  });

  test('to a build of half the capacity runs twice as many before the old one drains', async (t) => {
    const bench = await serve(t, twoBuilds(QUICK, { green: { capacity: 10 } }));
    let least = Infinity;
    bench.fleet.subscribe(() => {
      const capacities = instancesIn(bench.fleet, 'ready').map(({ build }) => (build === 'green' ? 10 : 20));
      least = Math.min(
        least,
        capacities.reduce((a, b) => a + b, 0),
      );
    });
    await bench.fleet.services.swap('web', 'green');
    await bench.reaches('done', 1);
    assert.deepEqual([await bench.builds(2), least], [['green', 'green'], 20]);
  });

  test('is refused for a build that no host can run, and keeps the secrets that a rollback needs', async (t) => {
    const { bench } = await virtualBench(t);
    await bench.fleet.secrets.set('key', Buffer.from('value'), 0);
    await bench.fleet.apply(twoBuilds(ENDLESS, { env: { KEY: { secret: 'key' } }, green: { hosts: ['z'] } }));
    await bench.settled(1);
    await assert.rejects(bench.fleet.services.swap('web', 'green'), /No host can run the build green: a is not among/);
    await assert.rejects(bench.fleet.services.swap('web', 'constructor'), /no build "constructor"/);
    await bench.fleet.apply(twoBuilds(ENDLESS));
    await assert.rejects(bench.fleet.secrets.remove('key'), /the release of web that is being replaced/);
  });

  test('of a release also rolls back under a goal, which refuses a swap until it is given up', async (t) => {
    const goal = 'least-memory';
    const bench = await serve(t, twoBuilds(QUICK, { goal }));
    await assert.rejects(bench.fleet.services.swap('web', 'red'), /has a goal/);
    const builds = Object.fromEntries(['blue', 'green', 'red'].map((name) => [name, CRASHING_CONTAINER]));
    await bench.fleet.apply(twoBuilds(QUICK, { goal, builds }));
    await bench.reaches('rolled-back', 0);
    assert.equal((await bench.settled(1))[0].id, bench.first[0].id);
    await bench.fleet.apply(twoBuilds(QUICK, { use: 'red' }));
    await bench.reaches('done', 1);
    assert.deepEqual(await bench.builds(1), ['red']);
  });
});
