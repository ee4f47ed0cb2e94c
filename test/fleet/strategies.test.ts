import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { describe, test } from 'node:test';
import * as fc from 'fast-check';
import { labelArgument } from '../../cli/commands/host.ts';
import { changeLabels, labelList } from '../../lib/model/host-labels.ts';
import { place } from '../../lib/optimizer/placement.ts';
import { rankByFree } from '../../lib/optimizer/ranking.ts';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { GUEST_PORT, guestService, guestSpec, hostNamed } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { CONTAINER, containerService, virtualBench } from '../support/virtual-bench.ts';

const hostsOf = (instances) => instances.map(({ host }) => host).sort();

describe('on real agents', () => {
  test('a scale-down leaves the only busy instance, though it is the newest', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'], ttl: 0 });
    await bench.fleet.apply(guestService());
    await settled(bench.fleet, 1);
    bench.scale(4);
    const busy = (await settled(bench.fleet, 4)).findLast(({ host }) => host === 'b');
    const client = connect(GUEST_PORT, busy.address).on('error', () => undefined);
    t.after(() => client.destroy());
    await until('its client is counted', () => bench.fleet.connections.of(busy.id)?.open > 0);
    bench.scale(1);
    await until('three drain', () => instancesIn(bench.fleet, 'ready').length === 1);
    assert.equal(instancesIn(bench.fleet, 'ready')[0].id, busy.id);
  });
});

describe('on simulated hosts', () => {
  test('packing fills one host before the next, and empties the emptiest first', async (t) => {
    const { bench } = await virtualBench(t, ['a', 'b', 'c'], { ttl: 0, room: 2 });
    await bench.fleet.apply(containerService({ placement: 'pack' }));
    bench.propose(3);
    assert.deepEqual(hostsOf(await bench.settled(3)), ['a', 'a', 'b']);
    bench.propose(2);
    assert.deepEqual(hostsOf(await bench.settled(2)), ['a', 'a']);
  });

  test('a service is spread over hosts that others crowd, unless it asks for the fewest instances', async (t) => {
    const { bench } = await virtualBench(t, ['a', 'b', 'c'], { ttl: 0 });
    const builds = { main: { ...CONTAINER, hosts: ['a', 'b'] } };
    await bench.fleet.apply(containerService({ name: 'other', replicas: { min: 4 }, builds }));
    await bench.fleet.apply(containerService({ name: 'paper', replicas: { min: 2 }, placement: 'fewest' }));
    assert.deepEqual(hostsOf(await bench.settled(2, 'paper')), ['c', 'c']);
    await bench.fleet.deleteService('paper');
    await bench.fleet.apply(containerService({ replicas: { min: 2 } }));
    assert.deepEqual(hostsOf(await bench.settled(2)), ['a', 'c']);
  });

  test('labels keep a service off a host, outlast a restart, and move it without a dip', async (t) => {
    const { bench, a } = await virtualBench(t, ['a', 'b'], { ttl: 0 });
    const { warnings } = await bench.fleet.apply(containerService({ hostLabels: { rack: 4 } }));
    assert.deepEqual(warnings, [
      'No host labelled rack=4 has the docker runtime for amd64, so build main waits for one.',
    ]);
    assert.equal(bench.status().problem, '1 cannot start: a lacks the label rack=4; b lacks the label rack=4.');
    await bench.fleet.links.relabel('b', { labels: { rack: '4', disk: 'ssd' } });
    assert.deepEqual(hostsOf(await bench.settled(1)), ['b']);

    await bench.restart();
    const { fleet } = bench;
    await bench.until('the hosts are up', () => fleet.hosts.settled);
    const ready = [];
    fleet.subscribe(() => ready.push(instancesIn(fleet, 'ready').length));
    assert.deepEqual(await fleet.links.relabel('b', { labels: { rack: null } }), { disk: 'ssd' });
    const { url, token } = a.access;
    await fleet.links.add({ url, token, labels: { rack: '4' } });
    await bench.until('b is empty', () => fleet.instances.onHost('b').length === 0);
    assert.deepEqual([hostsOf(await bench.settled(1)), Math.min(...ready)], [['a'], 1]);
    assert.deepEqual((await fleet.links.add({ url, token })).labels, { rack: '4' }, 'an upgrade keeps them');
  });
});

test('most-free goes by whichever of CPU and memory is scarcer, and removes where least is free', () => {
  const needs = guestSpec({ cpus: 0.5, memory: 2 ** 27 });
  const candidates = (own) =>
    Object.entries({ busy: [1.5, 0], cramped: [0, 0.75], free: [0, 0.25] }).map(([name, [cpu, share]]) => {
      const residents = Array(own).fill({ runtime: 'process', state: 'ready' });
      const host = { ...hostNamed(name), usage: { cpu, memory: share * 2 ** 30 } };
      return { name, total: own, own, spare: 0, room: 9, limit: '', rank: rankByFree(host, residents, needs) };
    });
  assert.deepEqual(place({ count: 5 }, candidates(0)).add, ['free', 'free', 'cramped', 'free', 'busy']);
  assert.deepEqual(place({ count: 1 }, candidates(1)).remove, ['busy', 'cramped']);
});

test('a label is read as it was written, or refused with the rule', async () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab1=-._/ <'), maxLength: 6 });
  const property = fc.property(fc.oneof(text, fc.constantFrom('__proto__=a', 'constructor=a')), (written) => {
    let changes;
    try {
      changes = labelArgument(written);
    } catch (error) {
      return assert.match(error.message, /must be/);
    }
    assert.deepEqual(labelList(changeLabels(undefined, changes)), written.includes('=') ? [written] : []);
  });
  await fc.assert(property, { seed: 1, numRuns: 1000 });
  const many = Object.fromEntries(Array.from({ length: 33 }, (_, i) => [`k${i}`, 'v']));
  assert.throws(() => changeLabels(undefined, many), /at most 32 labels/);
  assert.throws(() => guestService({ placement: 'best' }), /placement must be one of spread, fewest, most-free, pack/);
});
