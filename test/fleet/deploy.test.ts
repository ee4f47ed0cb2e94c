import assert from 'node:assert/strict';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { decisionFor } from '../../lib/optimizer/override.ts';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { startQuickBench } from '../support/quick-time.ts';
import { GUEST_PORT, guestService } from '../support/samples.ts';
import { pidOfInstance } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { virtualBench } from '../support/virtual-bench.ts';

const addressesOf = (instances) => instances.map(({ address }) => address).sort();
const idsOf = (instances) => instances.map(({ id }) => id).sort();

describe('a fleet of real processes', { concurrency: true }, () => {
  test('lets a 20 s download finish through a scale-down, and then removes the instance', async (t) => {
    const bench = await startQuickBench(t);
    await bench.fleet.apply(guestService({ replicas: { min: 0 } }));
    bench.scale(1);
    const [{ id, address }] = await settled(bench.fleet, 1);
    // The guest answers only once the request is whole, so the test says how long the connection lasts.
    const client = connect(GUEST_PORT, address);
    await once(client, 'connect');
    client.write('GET /slow?seconds=1 HTTP/1.0\r\n');
    bench.scale(0);
    await until('its agent drains it', () => bench.agents.get('a').instances.reports()[0].state === 'draining');
    await bench.time.skip(20);
    client.write('\r\n');
    assert.match(await text(client), /\r\n\r\nx{1000}$/);
    // The wait for this is far below the drain limit of 120 s, so it is the closed connection that ends it.
    await settled(bench.fleet, 0);
    assert.equal(pidOfInstance(id), undefined);
  });

  test('drains a deleted service for its own drainTimeout, not the default', async (t) => {
    const bench = await startQuickBench(t);
    await bench.fleet.apply(guestService({ drainTimeout: 1 }));
    const [{ address }] = await settled(bench.fleet, 1);
    const download = await fetch(`http://${address}:${GUEST_PORT}/slow?seconds=100`);
    await bench.fleet.deleteService('web');
    await assert.rejects(bench.lookUp(), { code: 'ENOTFOUND' });
    await until('its agent drains it', () => bench.agents.get('a').instances.reports()[0].state === 'draining');
    await Promise.all([bench.time.skip(3), assert.rejects(download.text(), /terminated/)]);
    await settled(bench.fleet, 0);
  });

  test('names a guest that listens 2 s after it is created only once it has answered', async (t) => {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService({ env: { LISTEN_AFTER_MS: 2000 } }));
    await until('it is being probed', () => instancesIn(bench.fleet, 'starting')[0]?.phase === 'probing');
    assert.deepEqual(await bench.lookUp(), []);
    const address = await until('DNS names it', async () => (await bench.lookUp())[0]);
    assert.equal(await (await fetch(`http://${address}:${GUEST_PORT}/`)).text(), 'hello');
    assert.deepEqual(await bench.lookUp('main.web.edge.test'), [address]);
  });

  test('takes a killed instance out of DNS and replaces it without waiting for an interval', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    bench.fleet.interval = 86_400;
    await bench.fleet.apply(guestService({ replicas: { min: 2 } }));
    const [victim, survivor] = await settled(bench.fleet, 2);
    process.kill(pidOfInstance(victim.id), 'SIGKILL');
    await until('it is gone', () => !bench.fleet.instances.get(victim.id));
    const now = await settled(bench.fleet, 2);
    assert.ok(idsOf(now).includes(survivor.id));
    assert.deepEqual(await bench.lookUp(), addressesOf(now));
    assert.ok(!addressesOf(now).includes(victim.address));
  });

  test('backs off from a build that crashes for ever, says why, and leaves the healthy instances alone', async (t) => {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService({ replicas: { min: 2 } }));
    const healthy = await settled(bench.fleet, 2);
    const failures = [];
    bench.fleet.subscribe(
      (event) =>
        event.type === 'instance' &&
        event.instance.state === 'failed' &&
        !event.instance.phase &&
        failures.push(event.instance),
    );

    const builds = { main: { runtime: 'process', command: ['sh', '-c', 'echo no config found; exit 3'] } };
    await bench.fleet.apply(guestService({ replicas: { min: 2 }, builds, rollout: { steps: [100], retries: 9 } }));
    await until('it has been tried again twice', () => failures.length >= 4);
    assert.ok(failures[3].createdAt - failures[2].createdAt >= 2000, 'the second wait is two seconds');
    assert.match(bench.status().problem, /failed on a: It exited with code 3\./);
    // A failure does not wait long for its log, so on a busy machine one may lack it.
    assert.ok(failures.some(({ reason }) => reason.endsWith('Last output: no config found')));
    assert.equal(await bench.fleet.links.client('a').logs(failures[3].id, 5), 'no config found\n');
    assert.deepEqual(await bench.lookUp(), addressesOf(healthy));
    const folder = join(bench.agents.get('a').options.dataDir, 'processes');
    await until('nothing is left behind', () => readdirSync(folder).length === 2);

    await bench.fleet.apply(guestService({ replicas: { min: 2 } }));
    assert.deepEqual(idsOf(await settled(bench.fleet, 2)), idsOf(healthy));
    assert.equal(bench.status().problem, undefined);
  });

  test('says what a new release is waiting for, and which instances it is to replace', async (t) => {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService());
    await settled(bench.fleet, 1);
    await bench.fleet.apply(guestService({ health: { path: '/broken' } }));
    await until('it says why', () => bench.status().instances[1]?.reason === '/broken answered 503');
    assert.deepEqual(
      bench.status().instances.map(({ state, outgoing }) => [state, outgoing]),
      [
        ['ready', true],
        ['starting', false],
      ],
    );
  });
});

describe('a fleet of simulated hosts', () => {
  test('replaces a changed build without a dip, and drains a deleted service', async (t) => {
    const { lab, bench } = await virtualBench(t, ['a', 'b']);
    await bench.apply({ replicas: { min: 2 } });
    await bench.settled(2);
    let fewest = Infinity;
    const unsubscribe = bench.fleet.subscribe(() => {
      fewest = Math.min(fewest, bench.ready().length);
    });
    await bench.apply({ replicas: { min: 2 }, env: { GREETING: 'new' }, rollout: { stepTime: 0 } });
    await lab.until('all are new', () =>
      bench.fleet.instances.ofService('web').every(({ revision }) => revision === 2),
    );
    unsubscribe();
    assert.equal(fewest, 2);

    await bench.fleet.deleteService('web');
    await bench.settled(0);
  });

  test('takes draining instances back rather than start new ones', async (t) => {
    const { lab, bench } = await virtualBench(t, ['a'], { ttl: 300 });
    await bench.apply();
    await bench.scale(3);
    const before = await bench.settled(3);
    await bench.scale(1);
    await lab.wait(5);
    assert.equal(instancesIn(bench.fleet, 'draining').length, 2);
    await bench.scale(3);
    assert.deepEqual(idsOf(await bench.settled(3)), idsOf(before));
  });

  test('starts what fits on full hosts, names what is short, and goes on when there is room', async (t) => {
    const { lab, bench } = await virtualBench(t, ['a'], { room: 2 });
    await bench.apply({ replicas: { min: 3 } });
    await bench.settled(2);
    assert.equal(bench.status().problem, '1 cannot start: a is full at 2.');
    await bench.add(await lab.host('b'));
    await bench.settled(3);
  });

  test('keeps the base count on the core host, and the rest on the edges', async (t) => {
    const { bench } = await virtualBench(t, ['a', 'b', 'core']);
    await bench.apply();
    const hostsAt = async (count) => {
      const decision = decisionFor(count, 'A test asks.', bench.fleet.scaling.input('web'), bench.fleet.clock.now());
      await bench.fleet.setTarget({ ...decision, core: { host: 'core', count: 1 } });
      return (await bench.settled(count)).map(({ host }) => host).sort();
    };
    assert.deepEqual(await hostsAt(4), ['a', 'a', 'b', 'core']);
    assert.deepEqual(await hostsAt(1), ['core']);
  });
});
