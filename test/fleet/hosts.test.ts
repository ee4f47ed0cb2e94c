import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { detectProcesses } from '../../agent/drivers/process/index.ts';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';

const addressesOf = (instances) => instances.map(({ address }) => address).sort();
const unreachable = (fleet, name) =>
  until(`${name} is unreachable`, () => fleet.hosts.get(name).state === 'unreachable');

describe('a fleet whose hosts come and go', { concurrency: 3 }, () => {
  test('answers from the moment that it restarts, and starts nothing twice', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    await bench.fleet.apply(guestService());
    bench.scale(3);
    const before = await settled(bench.fleet, 3);
    await bench.restartFleet();
    assert.deepEqual(await bench.lookUp(), addressesOf(before));
    await until('the hosts are back', () => bench.fleet.hosts.settled);
    assert.deepEqual(addressesOf(await settled(bench.fleet, 3)), addressesOf(before));
  });

  test('replaces the instances of a lost host, and trims the surplus when it returns', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    await bench.fleet.apply(guestService({ replicas: { min: 2 } }));
    await settled(bench.fleet, 2);
    const restart = await bench.stopAgent('a');
    await unreachable(bench.fleet, 'a');
    await until('b has both', () => instancesIn(bench.fleet, 'ready').length === 3);
    assert.deepEqual(await bench.lookUp(), addressesOf(bench.fleet.instances.onHost('b')));
    assert.deepEqual(
      bench.status().instances.map(({ state }) => state),
      ['unknown', 'ready', 'ready'],
    );
    assert.match(bench.fleet.hosts.get('a').problem, /No agent answers/);
    await restart();
    assert.deepEqual((await settled(bench.fleet, 2)).map(({ host }) => host).sort(), ['a', 'b']);
  });

  test('keeps the last known addresses when it loses every agent at once', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    await bench.fleet.apply(guestService({ replicas: { min: 2 } }));
    const before = await settled(bench.fleet, 2);
    const restarts = await Promise.all(['a', 'b'].map(bench.stopAgent));
    await Promise.all(['a', 'b'].map((name) => unreachable(bench.fleet, name)));
    const answer = await bench.lookUp();
    await Promise.all(restarts.map((restart) => restart()));
    assert.deepEqual(answer, addressesOf(before));
  });

  test('does not expect an agent that ended with it to be there after a restart', async (t) => {
    const bench = await startBench(t, { hosts: [] });
    const { url, token } = await bench.startAgent('a');
    await bench.fleet.links.add({ url, token }, { transient: true });
    await bench.fleet.apply(guestService());
    await settled(bench.fleet, 1);
    await bench.restartFleet();
    assert.deepEqual([bench.fleet.hosts.all(), await bench.lookUp()], [[], []]);
  });

  test('refuses a host that runs another fleet’s instances, unless forced', async (t) => {
    const [owner, other] = [await startBench(t), await startBench(t, { hosts: [] })];
    await owner.fleet.apply(guestService());
    await settled(owner.fleet, 1);
    const { url, token } = owner.agents.get('a');
    await assert.rejects(other.fleet.links.add({ url, token }), /did not start, such as web-.*--force/);
    assert.equal((await owner.fleet.links.add({ url, token })).name, 'a');
    assert.equal((await other.fleet.links.add({ url, token }, { force: true })).name, 'a');
  });

  test('moves the instances off a host before it forgets it', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    await bench.fleet.apply(guestService({ replicas: { min: 2 } }));
    await settled(bench.fleet, 2);
    await bench.fleet.links.markLeaving('a');
    await until('it is forgotten', () => !bench.fleet.hosts.get('a'));
    assert.deepEqual(
      (await settled(bench.fleet, 2)).map(({ host }) => host),
      ['b', 'b'],
    );
    assert.deepEqual(bench.agents.get('a').instances.reports(), []);
  });

  test('keeps a drained host empty, through a restart and an upgrade, until that is undone', async (t) => {
    const bench = await startBench(t, { hosts: ['a', 'b'] });
    const placed = async (count) => (await settled(bench.fleet, count)).map(({ host }) => host).sort();
    await bench.fleet.apply(guestService());
    bench.scale(2);
    assert.deepEqual(await placed(2), ['a', 'b']);
    await bench.fleet.links.setDraining('a', true);
    await until('a is empty', () => bench.fleet.instances.onHost('a').length === 0);
    await bench.restartFleet();
    const { url, token } = bench.agents.get('a');
    assert.equal((await bench.fleet.links.add({ url, token })).draining, true);
    bench.scale(3);
    assert.deepEqual(await placed(3), ['b', 'b', 'b']);
    await bench.fleet.links.setDraining('a', false);
    bench.scale(4);
    assert.ok((await placed(4)).includes('a'));
  });

  test('makes its SSH key once', async (t) => {
    const bench = await startBench(t, { hosts: [] });
    const { publicKey } = bench.fleet.hosts;
    assert.match(publicKey, /^ssh-ed25519 \S{68}$/);
    await bench.restartFleet();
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
