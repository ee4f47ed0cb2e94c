import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { parseHoldRequest } from '../../lib/model/hold.ts';
import { packageVersion } from '../../lib/support/package-version.ts';
import { settled, startBench } from '../support/bench.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { CONTAINER, containerService, virtualBench } from '../support/virtual-bench.ts';

const on = (hosts) => ({ runtime: 'process', command: GUEST, hosts });
const places = (instances) => instances.map(({ host, build }) => `${host} ${build}`).sort();

describe('a service of real processes on chosen hosts', () => {
  test('moves only what may not stay, times its removal, and says why a host is passed over', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'], ttl: 0, agent: { maxInstances: 2 } });
    const { fleet } = bench;
    await fleet.apply(guestService({ replicas: { min: 2 } }));
    const [stays, goes] = (await settled(fleet, 2)).sort((x, y) => x.host.localeCompare(y.host));
    const { warnings } = await fleet.apply(
      guestService({ builds: { main: on(['a', 'typo']) }, replicas: { min: 2 }, probeEvery: 0.1 }),
    );
    assert.deepEqual(warnings, ['Build main names hosts that are not in the fleet: typo.']);
    await until('b is empty', () => fleet.instances.onHost('b').length === 0);
    assert.ok((await settled(fleet, 2)).some(({ id }) => id === stays.id));

    fleet.store.commit();
    const removed = fleet.store.history.deploys({ service: 'web', site: 'default' }, 9).filter((d) => d.removal >= 0);
    assert.deepEqual(
      removed.map(({ id }) => id),
      [goes.id],
    );
    bench.scale(3);
    assert.equal(bench.status().problem, '1 cannot start: b is not among the build’s hosts; a is full at 2.');
  });
});

describe('a service on chosen hosts', () => {
  test('runs the first build that each host may, with a pinned base on its core', async (t) => {
    const { bench } = await virtualBench(t, ['a', 'b'], { ttl: 0 });
    const { fleet } = bench;
    const builds = { core: { ...CONTAINER, hosts: ['b'] }, edge: CONTAINER };
    await fleet.apply(containerService({ builds, use: ['core', 'edge'], replicas: { min: 0 } }));
    const pin = (core) => fleet.scaling.hold('web', parseHoldRequest({ kind: 'pinned', count: 3, core }));
    await pin({ host: 'b', count: 2 });
    assert.deepEqual(places(await bench.settled(3)), ['a edge', 'b core', 'b core']);

    await pin({ host: 'a', count: 2 });
    assert.equal(
      fleet.targets.lastDecision('web').reason,
      'Held by a command: pinned at 3, with a base of 2 on a. Adds 1 on a.',
    );
    await bench.until('the base has moved', () => fleet.instances.onHost('a').length === 2);
    assert.deepEqual(places(await bench.settled(3)), ['a edge', 'a edge', 'b core']);
    await assert.rejects(async () => pin({ host: 'c', count: 1 }), /There is no host "c"/);
    await assert.rejects(async () => pin({ host: 'a', count: -1 }), /core.count must be a whole number/);
  });

  test('is probed at its own pace, by an agent that says its version', async (t) => {
    const { bench } = await virtualBench(t, ['a'], { ttl: 0 });
    const { fleet } = bench;
    assert.equal(fleet.hosts.get('a').info.version, packageVersion());
    await fleet.apply(containerService({ probeEvery: 2, env: { LISTEN_AFTER_MS: 300 } }));
    const [{ startup }] = await bench.settled(1);
    // The first probe is too early, and a timer is never much early.
    assert.ok(startup.probe > 1900, `the second probe came after ${startup.probe} ms`);
  });
});

test('hosts and probeEvery are checked', () => {
  assert.throws(() => guestService({ builds: { main: on([]) } }), /hosts must be a list of the names of one or more/);
  assert.throws(() => guestService({ probeEvery: 0 }), /probeEvery must be a number from 0.01 to 60/);
});
