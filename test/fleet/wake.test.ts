import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { GUEST_PORT, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { CRASHING_CONTAINER, containerService, virtualBench } from '../support/virtual-bench.ts';

async function sleeper(t, replicas, changes = {}) {
  const { bench, a } = await virtualBench(t, ['a'], { ttl: 0 });
  return { a, ...(await watched(bench, containerService({ replicas: { min: 0, ...replicas }, ...changes }))) };
}

async function realSleeper(t, replicas, changes = {}) {
  return watched(await startBench(t, { ttl: 0 }), guestService({ replicas: { min: 0, ...replicas }, ...changes }));
}

async function watched(bench, service) {
  const events = [];
  bench.fleet.subscribe((event) => events.push(event));
  await bench.fleet.apply(service);
  const reasons = () => events.filter(({ type }) => type === 'decision').map(({ reason }) => reason);
  return { bench, events, reasons };
}

describe('real processes with a minimum of 0', { concurrency: true }, () => {
  test('is woken once by many lookups, which all get its first instance, and stops when unused', async (t) => {
    const { bench, reasons } = await realSleeper(t, { idle: 2, warm: 1 });
    const [warm] = await until(
      'one is warm',
      () => instancesIn(bench.fleet, 'warm').at(0) && instancesIn(bench.fleet, 'warm'),
    );
    assert.equal(bench.status().asleep, true);
    const answers = await Promise.all(Array.from({ length: 20 }, () => bench.lookUp()));
    assert.deepEqual(new Set(answers.flat()), new Set([warm.address]));
    assert.equal(answers.flat().length, 20);
    await until('it sleeps again', () => bench.status().asleep && reasons().length > 1);
    const [woke, slept, ...more] = reasons();
    assert.deepEqual([woke, more], ['A lookup woke it. Takes back 1 warm or draining.', []]);
    // The instance is removed if the pool has been refilled by then.
    assert.match(slept, /^Unused for 2 s\. (Removes 1 on a|Pauses 1 on a into the warm pool)\.$/);
  });

  test('answers with the starting instance’s address when that is slow to listen', async (t) => {
    const { bench } = await realSleeper(t, { idle: 1 }, { env: { LISTEN_AFTER_MS: '4000' } });
    const answer = await bench.lookUp();
    assert.deepEqual(answer, [instancesIn(bench.fleet, 'starting')[0].address]);
    assert.deepEqual(answer, [(await settled(bench.fleet, 1))[0].address]);
  });

  test('stays up through a long transfer that follows one lookup', async (t) => {
    const { bench, reasons } = await realSleeper(t, { idle: 3 });
    const [address] = await bench.lookUp();
    await settled(bench.fleet, 1);
    const download = await fetch(`http://${address}:${GUEST_PORT}/slow?seconds=8`);
    await download.text();
    assert.deepEqual(reasons(), ['A lookup woke it. Adds 1 on a.']);
    await settled(bench.fleet, 0);
  });
});

describe('a service with a minimum of 0', () => {
  test('goes back to sleep if its build only ever crashes', async (t) => {
    const { bench } = await sleeper(t, { idle: 5 }, { builds: { main: CRASHING_CONTAINER } });
    await bench.resolve();
    assert.equal(bench.status().asleep, false);
    await bench.until('it sleeps', () => bench.status().asleep);
  });

  for (const [counting, connections, seconds] of [
    ['larger', { opened: 0, open: 0 }, 15],
    ['lookups', { opened: 0, open: 0 }, 90],
    ['larger', null, 90],
  ]) {
    test(`stays awake ${seconds} s for a mere lookup, counting ${counting} with ${connections ? 'known' : 'unknown'} connections`, async (t) => {
      const { lab, bench, a } = await virtualBench(t, ['a'], { ttl: 0 });
      await bench.fleet.nameServers.claim(
        'test',
        { zone: 'edge.test', address: '127.0.0.1', port: 0, ttl: 0 },
        counting,
      );
      const withCounts = (instances) => Object.fromEntries(Object.keys(instances).map((id) => [id, connections]));
      a.rewrite = (event) =>
        event.type === 'connections' ? { ...event, instances: withCounts(event.instances) } : event;
      await bench.apply({ replicas: { min: 0, idle: 90 } });
      bench.propose(0);
      await lab.wait(5);
      await bench.resolve();
      await bench.settled(1);
      await lab.wait(seconds - 1);
      assert.equal(bench.status().asleep, false);
      await lab.wait(2);
      assert.equal(bench.status().asleep, true);
    });
  }

  for (const [moment, hasCome] of [
    ['as it is told to stop', (event) => event.type === 'decision' && event.after === 0],
    ['while its last instance drains', (event) => event.instance?.state === 'draining'],
    ['while its last instance stops', (event) => event.instance?.phase === 'stopping'],
    ['just after its last instance has gone', (event) => event.type === 'gone'],
  ]) {
    test(`is woken once by a lookup ${moment}`, async (t) => {
      const { bench, events } = await sleeper(t, { idle: 600 });
      bench.propose(1);
      await bench.settled(1);
      const answer = new Promise((resolve) => {
        const stop = bench.fleet.subscribe((event) => hasCome(event) && stop() && resolve(bench.resolve()));
      });
      bench.propose(0);
      assert.equal((await answer).length, 1);
      await bench.until('it is awake', () => !bench.status().asleep);
      await bench.settled(1);
      assert.equal(events.filter(({ type }) => type === 'wake').length, 1);
    });
  }

  test('sleeps through a restart of the orchestrator, and is not stopped while its host is out of touch', async (t) => {
    const { bench, a } = await sleeper(t, { idle: 2 });
    await bench.restart();
    await bench.until('the host is back', () => bench.fleet.hosts.settled);
    assert.equal(bench.status().asleep, true);
    await bench.resolve();
    await bench.settled(1);
    a.killAgent();
    await bench.until('it is given up on', () => bench.fleet.hosts.get('a').state === 'unreachable');
    const { asleep } = bench.status();
    await a.start();
    assert.equal(asleep, false);
  });
});
