import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { detectProcesses } from '../../agent/drivers/process/index.ts';
import { startBench } from '../support/bench.ts';
import { virtualBench } from '../support/virtual-bench.ts';

const addressesOf = (instances) => instances.map(({ address }) => address).sort();
const hostsOf = (instances) => instances.map(({ host }) => host).sort();
const isLost = ({ fleet }, name) => fleet.hosts.get(name).state === 'unreachable';

describe('a fleet whose hosts come and go', () => {
  test('answers from the moment that it restarts, and starts nothing twice', async (t) => {
    const { bench } = await virtualBench(t, ['a', 'b']);
    await bench.apply();
    await bench.scale(3);
    const before = await bench.settled(3);
    await bench.restart();
    assert.deepEqual([bench.fleet.hosts.settled, bench.lookUp()], [false, addressesOf(before)]);
    await bench.allUp();
    assert.deepEqual(addressesOf(await bench.settled(3)), addressesOf(before));
  });

  test('replaces the instances of a lost host, and trims the surplus when it returns', async (t) => {
    const { lab, bench, a } = await virtualBench(t, ['a', 'b']);
    await bench.apply({ replicas: { min: 2 } });
    await bench.settled(2);
    a.killAgent();
    await lab.until('a is lost, and b has both', () => isLost(bench, 'a') && bench.ready().length === 3);
    assert.deepEqual(bench.lookUp(), addressesOf(bench.fleet.instances.onHost('b')));
    assert.deepEqual(
      bench.status().instances.map(({ state }) => state),
      ['unknown', 'ready', 'ready'],
    );
    assert.match(bench.fleet.hosts.get('a').problem, /No agent answers/);
    await a.start();
    assert.deepEqual(hostsOf(await bench.settled(2)), ['a', 'b']);
  });

  test('keeps the last known addresses when it loses every agent at once', async (t) => {
    const { lab, bench, a, b } = await virtualBench(t, ['a', 'b']);
    await bench.apply({ replicas: { min: 2 } });
    const before = await bench.settled(2);
    for (const host of [a, b]) host.killAgent();
    await lab.until('both are lost', () => isLost(bench, 'a') && isLost(bench, 'b'));
    assert.deepEqual(bench.lookUp(), addressesOf(before));
  });

  test('does not expect an agent that ended with it to be there after a restart', async (t) => {
    const { lab, bench } = await virtualBench(t, []);
    await bench.add(await lab.host('a'), { transient: true });
    await bench.apply();
    await bench.settled(1);
    await bench.restart();
    await lab.wait(0);
    assert.deepEqual([bench.fleet.hosts.all(), bench.lookUp()], [[], []]);
  });

  test('refuses a host that runs another fleet’s instances, unless forced', async (t) => {
    const { lab, bench: owner, a } = await virtualBench(t);
    const other = await lab.orchestrator();
    await owner.apply();
    await owner.settled(1);
    await assert.rejects(other.add(a), /did not start, such as web-.*--force/);
    assert.equal((await owner.add(a)).name, 'a');
    assert.equal((await other.add(a, { force: true })).name, 'a');
  });

  test('moves the instances off a host before it forgets it', async (t) => {
    const { lab, bench, a } = await virtualBench(t, ['a', 'b']);
    await bench.apply({ replicas: { min: 2 } });
    await bench.settled(2);
    await bench.fleet.links.markLeaving('a');
    await lab.until('it is forgotten', () => !bench.fleet.hosts.get('a'));
    assert.deepEqual([hostsOf(await bench.settled(2)), a.ids()], [['b', 'b'], []]);
  });

  test('keeps a drained host empty, through a restart and an upgrade, until that is undone', async (t) => {
    const { lab, bench, a } = await virtualBench(t, ['a', 'b']);
    const placed = (count) => bench.scale(count).then(async () => hostsOf(await bench.settled(count)));
    await bench.apply();
    assert.deepEqual(await placed(2), ['a', 'b']);
    await bench.fleet.links.setDraining('a', true);
    await lab.until('a is empty', () => bench.fleet.instances.onHost('a').length === 0);
    await bench.restart();
    assert.equal((await bench.add(a)).draining, true);
    assert.deepEqual(await placed(3), ['b', 'b', 'b']);
    await bench.fleet.links.setDraining('a', false);
    assert.ok((await placed(4)).includes('a'));
  });

  test('makes its SSH key once', async (t) => {
    const { bench } = await virtualBench(t, []);
    const { publicKey } = bench.fleet.links;
    assert.match(publicKey, /^ssh-ed25519 \S{68}$/);
    await bench.restart();
    assert.equal(bench.fleet.links.publicKey, publicKey);
  });

  test('refuses a host with a wrong token, a taken name or an overlapping subnet, and stores nothing', async (t) => {
    const bench = await startBench(t);
    const first = bench.agents.get('a');
    const { url, token } = await bench.startAgent('b', { drivers: [detectProcesses(first.info.runtimes[0].subnet)] });
    const add = (access) => bench.fleet.links.add(access);
    await assert.rejects(add({ url, token: first.token }), /refused the token/);
    await assert.rejects(add({ url, token, name: 'a' }), /already called a/);
    await assert.rejects(add({ url, token }), /overlaps one of a/);
    await assert.rejects(add({ url: first.url, token: first.token, name: 'twin' }), /already in the fleet as a/);
    assert.deepEqual([...bench.fleet.store.catalogue.hosts.keys()], ['a']);
  });
});
