import assert from 'node:assert/strict';
import { once } from 'node:events';
import { get } from 'node:http';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import * as fc from 'fast-check';
import { tally } from '../../agent/connections/counter.ts';
import { demandOf } from '../../fleet/demand/counts.ts';
import { ConnectionLog } from '../../fleet/state/connections.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import { settled, startBench } from '../support/bench.ts';
import { GUEST_PORT, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { virtualBench } from '../support/virtual-bench.ts';

const counted = (count, flags = {}) => ({ count, uncounted: false, unheard: false, ...flags });

for (const [scene, counting, lookups, connections, expected] of [
  ['1,000 clients behind one cache', 'larger', 1, counted(1000), 1000],
  ['the same, as the paper counts', 'lookups', 1, counted(1000), 1],
  ['a few more lookups than connections', 'larger', 105, counted(100), 105],
  ['the same, counting connections', 'connections', 105, counted(100), 100],
  ['a flood of lookups', 'larger', 1e6, counted(100), 120],
  ['lookups for a service with no instance', 'connections', 500, undefined, 20],
  ['instances that cannot be counted', 'larger', 500, counted(0, { uncounted: true }), 500],
  ['the same, counting connections', 'connections', 500, counted(0, { uncounted: true }), 500],
  ['an unheard host, and a count that 5 instances serve', 'larger', 1, counted(60, { unheard: true }), null],
  ['an unheard host, and a count that needs more', 'larger', 1, counted(160, { unheard: true }), 160],
]) {
  test(`${scene}: the demand by ${counting} is ${expected}`, () => {
    assert.equal(demandOf(counting, { lookups, connections, capacity: 20, instances: 5 }), expected);
  });
}

test('lookups that no connections follow add at most one instance, and never take one away', async () => {
  const property = fc.property(
    fc.nat(1e7),
    fc.nat(1e4),
    fc.integer({ min: 1, max: 500 }),
    (lookups, count, capacity) => {
      const demand = demandOf('larger', { lookups, connections: counted(count), capacity, instances: 1 });
      assert.ok([0, 1].includes(instancesFor(demand, capacity) - instancesFor(count, capacity)));
    },
  );
  await fc.assert(property, { seed: 4 });
});

test('however probes and readings interleave, no probe is taken for a client, and no client is lost', async () => {
  const steps = fc.array(fc.constantFrom('probe', 'probe', 'miss', 'client', 'read', 'read'), { size: 'medium' });
  const property = fc.property(steps, (script) => {
    let [accepted, begun, phase, state, unreported] = [7, 0, 'idle', undefined, 0];
    let [overlapped, missed] = [false, 0];
    // A first reading is only the baseline, and the last two, with no probe under way, bring in what is owed.
    for (const step of ['read', ...script, 'miss', 'read', 'read']) {
      if (step === 'client') [accepted, unreported] = [accepted + 1, unreported + 1];
      if (step === 'miss' && phase === 'begun') missed += 1;
      if (step === 'miss') phase = 'idle';
      if (step === 'probe' && phase === 'begun') accepted += 1;
      if (step === 'probe' && phase === 'idle') begun += 1;
      if (step === 'probe') phase = { idle: 'begun', begun: 'connected', connected: 'idle' }[phase];
      if (step !== 'read') continue;
      overlapped = phase !== 'idle';
      const open = phase === 'connected' ? 1 : 0;
      const result = tally(state, { accepted, open, includesProbes: true }, { begun, overlapped });
      state = result.tally;
      unreported -= result.connections.opened;
      assert.ok(unreported >= 0 && result.connections.open === 0);
    }
    assert.ok(
      unreported <= missed,
      `${unreported} clients went uncounted, beside ${missed} probes that never connected`,
    );
  });
  await fc.assert(property, { seed: 4, numRuns: 500 });
});

test('clients that stay connected count in every interval, and a host cannot speak for another’s instance', () => {
  const log = new ConnectionLog((id) => ({ id, service: 'web', site: 'default', host: 'a' }));
  log.report('a', { one: { opened: 30, open: 30 } });
  log.report('b', { one: { opened: 999, open: 999 } });
  assert.equal(log.take().get('web').count, 30);
  log.report('a', { one: { opened: 2, open: 29 } });
  assert.equal(log.take().get('web').count, 29);
});

/** Resolves to the samples and gaps from now on, once the instance has been counted for a whole interval. */
async function readingsOf(fleet, { id }, waitUntil) {
  await waitUntil('it is counted', () => fleet.connections.of(id));
  const readings = [];
  fleet.subscribe((event) => ['sample', 'gap'].includes(event.type) && readings.push(event));
  fleet.interval = 2;
  await waitUntil('a whole interval was counted', () => readings.at(-1)?.type === 'sample');
  return readings;
}

test('the agent counts each client of a process once, and none of its own probes', async (t) => {
  const bench = await startBench(t);
  await bench.fleet.apply(guestService());
  const [{ id, address }] = await settled(bench.fleet, 1);
  const readings = await readingsOf(bench.fleet, { id }, until);
  const ask = async (path) =>
    text((await once(get({ host: address, port: GUEST_PORT, path, agent: false }), 'response'))[0]);
  // The guest's own count, less these questions, is of the probes.
  let asked = 0;
  const probes = async () => Number(await ask('/accepted')) - ++asked;
  const before = await probes();
  await until('it has been probed twice more', async () => (await sleep(100).then(probes)) >= before + 2);
  for (; asked < 200; asked++) await ask('/');
  const held = connect(GUEST_PORT, address);
  t.after(() => held.destroy());
  await until('all are seen', () => bench.status().instances[0].connections.opened > 200, 10_000);
  assert.deepEqual(bench.fleet.connections.of(id), { opened: 201, open: 1 });
  await until('they are demand, with no lookup', () => readings.reduce((sum, { demand }) => sum + demand, 0) >= 201);
});

test('a flood of lookups is worth one instance, and a silent host makes a gap rather than a fall', async (t) => {
  const { lab, bench, a } = await virtualBench(t);
  await bench.apply();
  const [instance] = await bench.settled(1);
  const readings = await readingsOf(bench.fleet, instance, lab.until);
  const flooded = await lab.until('a flood has been counted', async () => {
    await Promise.all(Array.from({ length: 50 }, () => bench.resolve()));
    return bench.status().counts?.lookups > 100 && bench.status().counts;
  });
  assert.deepEqual([flooded.demand, flooded.connections], [20, 0]);

  a.killAgent();
  await lab.until('it is stale', () => bench.status().stale);
  assert.match(readings.at(-1).reason, /connections went unheard/);
  await a.start();
  await lab.until('it is counted again', () => readings.at(-1).type === 'sample');
});
