import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { test } from 'node:test';
import { LocalClient } from '../../fleet/api/local-client.ts';
import type { Fleet } from '../../fleet/index.ts';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { followedBy, serveApi, startExtra } from '../support/followers.ts';
import { GUEST, guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';

function resolverOf(fleet: Fleet): Resolver {
  const resolver = new Resolver({ tries: 1 });
  resolver.setServers(fleet.nameServers.status().map(({ address, port }) => `${address}:${port}`));
  return resolver;
}

function add(fleet: Fleet, line: string, ttl?: number) {
  const [name = '', type = '', ...value] = line.split(' ');
  return new LocalClient(fleet.modules).addRecord({ name, type, value: value.join(' '), ttl });
}

test('a service answers at the apex beside its mail, through a restart and a change of zone', async (t) => {
  const bench = await startBench(t);
  const { warnings } = await bench.fleet.apply(guestService({ hostnames: ['edge.test', 'shop.other.test'] }));
  assert.match(warnings.join(), /shop\.other\.test\. CNAME web\.edge\.test\./);
  await add(bench.fleet, '@ MX 10 mail');
  const [{ address }] = await settled(bench.fleet, 1);
  await bench.restartFleet();
  assert.deepEqual(await bench.lookUp('edge.test'), [address]);
  assert.equal((await resolverOf(bench.fleet).resolveMx('edge.test'))[0]?.exchange, 'mail.edge.test');

  await bench.fleet.nameServers.claim('test', { zone: 'other.test', address: '127.0.0.1', port: 0, ttl: 1 });
  assert.deepEqual(await bench.lookUp('shop.other.test'), [address]);
  await assert.rejects(resolverOf(bench.fleet).resolveMx('other.test'), { code: 'ENODATA' });
  assert.equal((await bench.fleet.zone.records.remove({ name: 'edge.test', type: 'mx' })).length, 1);
});

test('a host name wakes its service, counts as its demand, and follows a rollout', async (t) => {
  const bench = await startBench(t, { ttl: 0 });
  const { fleet } = bench;
  fleet.interval = 86_400;
  const guest = { runtime: 'process', command: GUEST };
  await fleet.apply(
    guestService({
      hostnames: ['edge.test', 'www.edge.test'],
      replicas: { min: 0, max: 4 },
      rollout: { steps: [25], stepTime: 3600 },
      builds: { blue: guest, green: guest },
    }),
  );
  await until('it sleeps', () => fleet.targets.isAsleep(fleet.service('web').service));
  await bench.lookUp('edge.test');
  await settled(fleet, 1);
  await fleet.services.swap('web', 'green');
  await until('green has its share', () => bench.status().rollout?.share === 0.25);
  const green = instancesIn(fleet, 'ready').find(({ build }) => build === 'green');
  await until('green is in the answers', async () => (await bench.lookUp('edge.test'))[0] === green.address);

  fleet.nameServers.takeCounts();
  for (const name of ['edge.test', 'www.edge.test']) {
    const answers = [];
    for (let sent = 0; sent < 40; sent++) answers.push(...(await bench.lookUp(name)));
    assert.ok(Math.abs(answers.filter((address) => address === green.address).length - 10) <= 1, name);
  }
  assert.deepEqual([...fleet.nameServers.takeCounts()], [['web', 80]]);
});

test('a name has one owner', async (t) => {
  const { fleet } = await startBench(t, { hosts: [] });
  await fleet.apply(guestService({ hostnames: ['www.edge.test', 'web.edge.test'] }));
  await add(fleet, 'mail A 192.0.2.25');
  await add(fleet, 'one CNAME two');
  await add(fleet, '@ MX 0 .');
  for (const [changes, refusal] of [
    [{ hostnames: ['www.edge.test'] }, /belongs to the service web\. Take it out of the hostnames of web/],
    [{ hostnames: ['main.web.edge.test'] }, /belongs to the service web/],
    [{ hostnames: ['main.api.edge.test'] }, /one of this service’s builds/],
    [{ hostnames: ['ns.edge.test'] }, /kept for the zone’s name servers/],
    [{ hostnames: ['two.ns.edge.test'] }, /kept for the zone’s name servers/],
    [{ name: 'ns' }, /kept for the zone’s name servers.* give this service another name/],
    [{ hostnames: ['mail.edge.test'] }, /record rm mail\.edge\.test A/],
    [{ name: 'www' }, /give this service another name/],
    [{ name: 'one' }, /static CNAME/],
  ] as const) {
    await assert.rejects(fleet.apply(guestService({ name: 'api', ...changes })), refusal);
  }
  for (const [line, refusal] of [
    ['www AAAA 2001:db8::1', /service web answers at/],
    ['@ CNAME example.net', /apex/],
    ['ns CNAME example.net', /name server’s name/],
    ['mail CNAME example.net', /must be alone/],
    ['one TXT x', /must be alone/],
    ['two CNAME one', /a loop/],
    ['@ MX 10 mail', /takes no mail/],
    ['example.net. A 192.0.2.1', /outside the zone/],
    [`a TXT ${'x'.repeat(4097)}`, /over 4096 bytes/],
  ] as const) {
    await assert.rejects(add(fleet, line), refusal);
  }
  assert.deepEqual([...fleet.store.catalogue.services.keys()], ['web']);
  assert.equal(fleet.zone.records.list().length, 3);
});

test('a stored service called ns runs on under its host name, and status says that it has lost its own', async (t) => {
  const bench = await startBench(t);
  const service = guestService({ name: 'ns', hostnames: ['www.edge.test'] });
  await bench.fleet.services.revise({ service, images: {} });
  await bench.restartFleet();
  const { fleet } = bench;
  const [address] = await until('it answers', async () => {
    const found = await bench.lookUp('www.edge.test');
    return found.length > 0 && found;
  });
  assert.notEqual(address, '127.0.0.1');
  assert.deepEqual(await bench.lookUp('ns.edge.test'), ['127.0.0.1']);
  const warning = /ns\.edge\.test is a name server’s name, so the service ns does not answer there/;
  assert.match((await new LocalClient(fleet.modules).status()).warnings.join(), warning);
  assert.match((await fleet.apply(service)).warnings.join(), warning);
  await add(fleet, 'ns A 203.0.113.1');
  assert.deepEqual(await bench.lookUp('ns.edge.test'), ['203.0.113.1']);
});

test('an extra name server cannot take a service’s name', async (t) => {
  const bench = await startBench(t);
  const { fleet } = bench;
  await fleet.apply(guestService());
  const [{ address }] = await settled(fleet, 1);
  await startExtra(t, [await serveApi(t, () => fleet)], { hostname: 'web.edge.test' });
  await followedBy(fleet, 'extra');
  assert.deepEqual(await bench.lookUp('web.edge.test'), [address]);
  assert.deepEqual(await resolverOf(fleet).resolveNs('edge.test'), ['ns.edge.test']);
  assert.match(fleet.zone.warnings().join(), /left out of the NS records.* another --hostname/);
});

test('an import is all or nothing, may be repeated, and a set shares one TTL', async (t) => {
  const { fleet } = await startBench(t, { hosts: [] });
  const client = new LocalClient(fleet.modules);
  const file = 'a 60 A 192.0.2.1\na 30 A 192.0.2.2\n';
  await assert.rejects(client.importRecords(`${file}a CNAME b`), /Line 3: .*must be alone/);
  assert.deepEqual((await client.records()).records, []);
  assert.match((await client.importRecords(file)).warnings.join(), /must share a TTL/);
  assert.deepEqual((await client.importRecords(file)).added, []);
  const ttls = (): number[] => fleet.zone.recordsAt('a.edge.test', 'A').map(({ ttl }) => ttl);
  await add(fleet, 'a A 192.0.2.3');
  assert.deepEqual(ttls(), [30, 30, 30]);
  await add(fleet, 'A.edge.test a 192.0.2.3', 90);
  await client.deleteRecords({ name: 'a', type: 'A', value: '192.0.2.1' });
  assert.deepEqual(ttls(), [90, 90]);
  await client.deleteRecords({ name: 'a', type: 'A' });
  await assert.rejects(resolverOf(fleet).resolve4('a.edge.test'), { code: 'ENOTFOUND' });
});

test('challenges at one name come and go singly, and are not stored', async (t) => {
  const { fleet } = await startBench(t, { hosts: [] });
  const name = '_acme-challenge.edge.test';
  const texts = async (): Promise<string[]> => (await resolverOf(fleet).resolveTxt(name)).flat();
  const first = await fleet.zone.publishChallenge(name, 'one');
  const second = await fleet.zone.publishChallenge(name, 'two');
  assert.deepEqual(await texts(), ['one', 'two']);
  assert.deepEqual(fleet.zone.records.list(), []);
  await first();
  assert.deepEqual(await texts(), ['two']);
  await second();
  await assert.rejects(texts(), { code: 'ENOTFOUND' });
  await assert.rejects(fleet.zone.publishChallenge('_acme-challenge.example.net', 'x'), /in no zone/);
});
