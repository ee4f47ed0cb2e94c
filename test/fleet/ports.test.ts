import assert from 'node:assert/strict';
import { test } from 'node:test';
import { RunningTotals } from '../../agent/network/haproxy/servers.ts';
import { checkNoClash, portWarnings } from '../../fleet/control/ports.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { labelsOf } from '../../lib/model/instance.ts';
import { roomOn } from '../../lib/optimizer/host-room.ts';
import { openFleet } from '../support/fleet.ts';
import { guestService, hostNamed } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

const forwarded = hostNamed('a', { advertise: '192.0.2.1', fronts: 1 });
const entryOf = (name: string, changes: object) => ({ service: guestService({ name, ...changes }), revision: 1 });
const specOf = (changes: object, name = 'web') => specsOf(entryOf(name, changes))[0];
const catalogueOf = (...entries) => new Map(entries.map((entry) => [entry.service.name, entry]));
const HTTPS = { port: 443, tls: 'auto' };

test('two services have one port only if both read HTTP or both begin with TLS, or no host could get both', () => {
  const check = (own: object, theirs: object, hosts = [forwarded]): void =>
    checkNoClash(entryOf('web', own), catalogueOf(entryOf('shop', theirs)), hosts);
  check({ port: 80 }, { port: 80 });
  check({ port: 8080, protocol: 'http' }, { port: 8080, protocol: 'http' });
  check(HTTPS, { port: 443 });
  check({ port: 25 }, { port: 25 }, [hostNamed('routed')]);
  check({ port: 25, hostLabels: { mail: 'yes' } }, { port: 25 });
  assert.throws(() => check({ port: 25 }, { port: 25 }), /shop has port 25 for plain TCP.* such as a\..*another port/);
  assert.throws(() => check({ port: 80, protocol: 'tcp' }, { port: 80 }), /for HTTP, so web cannot have it for plain/);
  assert.throws(() => check({ port: 443, protocol: 'http' }, HTTPS), /for HTTPS/);
});

test('a stored service that already clashes can still be changed, with a warning', () => {
  const services = catalogueOf(entryOf('web', { port: 25 }), entryOf('shop', { port: 25 }));
  const changed = entryOf('web', { port: 25, capacity: 5 });
  checkNoClash(changed, services, [forwarded]);
  assert.match(portWarnings(changed, services, [forwarded]).join(), /shop also has port 25/);
});

test('of two clashing services that are applied at once, one is refused', async (t) => {
  const fleet = openFleet(scratchDir());
  t.after(() => fleet.close());
  t.mock.method(fleet.hosts, 'all', () => [forwarded]);
  const outcomes = await Promise.allSettled(['web', 'shop'].map((name) => fleet.apply(guestService({ name }))));
  assert.deepEqual(outcomes.map(({ status }) => status).sort(), ['fulfilled', 'rejected']);
});

test('a host that cannot serve an ingress route is passed over, with the reason', () => {
  const routed = hostNamed('b');
  const shop = [{ ...labelsOf(specOf({ port: 80 }, 'shop')), state: 'ready' }];
  assert.match(roomOn(routed, [], specOf(HTTPS)).limit, /only a forwarded host ends TLS/);
  assert.match(roomOn(routed, [], specOf({ proxyProtocol: true })).limit, /only a forwarded host sends the PROXY/);
  assert.ok(roomOn(forwarded, shop, specOf({ port: 80 })).room > 0);
  assert.match(portWarnings(entryOf('web', HTTPS), new Map(), [routed]).join(), /tls needs a forwarded host/);
});

test('names and the source of a certificate are no part of a release', () => {
  const tls = { certificate: { secret: 'crt' }, key: { secret: 'key' } };
  assert.equal(specOf({ port: 443, tls, hostnames: ['a.example'] }).release, specOf(HTTPS).release);
  assert.notEqual(specOf({ ...HTTPS, proxyProtocol: true }).release, specOf(HTTPS).release);
  assert.deepEqual([specOf(HTTPS).port, specOf({ ...HTTPS, protocol: 'tcp' }).port], [80, 443]);
});

test('ingress fields that contradict the rest are refused', () => {
  assert.throws(() => guestService({ port: 80, tls: 'auto' }), /port is where clients connect/);
  assert.throws(() => guestService({ proxyProtocol: true, health: 'ping' }), /proxyProtocol needs a port/);
});

test('a count of requests falls neither in a retry nor with a new HAProxy', () => {
  const totals = new RunningTotals();
  const after = ([requests, retried]: number[]): unknown =>
    totals.advance(new Map([['a', { accepted: 0, open: 0, requests, retried }]]), ['a']).get('a')?.requests;
  assert.deepEqual(
    [
      [10, 0],
      [9, 1],
      [12, 1],
      [3, 0],
    ].map(after),
    [10, 10, 12, 15],
  );
});
