import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { routesFor } from '../../cli/commands/host-add.ts';
import { argumentsOf, movedWarning, nextSettings, parseSettings } from '../../cli/provision/settings.ts';

const host = { reachedAt: '192.0.2.7', hostname: 'Edge_1.example' };
const after = (...runs) =>
  runs.reduce((earlier, { direct, ...flags }) => nextSettings(earlier, { flags, direct }, host), undefined);
const flagsAfter = (...runs) =>
  argumentsOf(after(...runs).flags)
    .sort()
    .join(' ');

test('a host is forwarded at the address that was reached, unless it is given a subnet', () => {
  assert.equal(flagsAfter({}), '--advertise=192.0.2.7 --name=edge-1 --network=forwarded');
  assert.equal(flagsAfter({ '--subnet': 'S' }), '--name=edge-1 --network=routed --subnet=S');
  assert.match(flagsAfter({ '--subnet': 'S', '--advertise': 'A' }), /--advertise=A .*forwarded/);
});

test('earlier settings stay, but for those that a new one makes meaningless', () => {
  const first = { '--advertise': 'A', '--name': 'n', direct: true };
  assert.deepEqual(after(first, {}), after(first));
  assert.equal(flagsAfter(first, { '--network': 'routed' }), '--address=0.0.0.0 --name=n --network=routed');
  assert.equal(flagsAfter(first, { direct: false }), '--advertise=A --name=n --network=forwarded');
  assert.throws(() => after({ '--address': '192.0.2.7' }), /add --direct/);
});

test('a host that is reached at a new address gets a warning, until one is chosen for it', () => {
  const warningAfter = (earlier, flags = {}) =>
    movedWarning(nextSettings(earlier, { flags }, { ...host, reachedAt: '192.0.2.9' }), '192.0.2.9')?.detail;
  assert.match(warningAfter(after({}, {})), /still gives 192\.0\.2\.7.*now reached 192\.0\.2\.9/);
  assert.equal(warningAfter(after({}), { '--advertise': '192.0.2.7' }), undefined);
  assert.equal(warningAfter(after({}, { '--advertise': 'A' }, {})), undefined);
  assert.equal(warningAfter(after({ '--subnet': 'S' })), undefined);
  assert.equal(movedWarning(after({}, {}), host.reachedAt), undefined);
});

test('a guess that no other machine can use is replaced, and an address that was chosen is kept', () => {
  for (const guess of ['127.0.0.1', '::1', '::ffff:127.0.0.1', '169.254.0.7', 'fe80::1%eth0']) {
    const earlier = { ...after({}), flags: { ...after({}).flags, '--advertise': guess } };
    assert.equal(nextSettings(earlier, { flags: {} }, host).flags['--advertise'], host.reachedAt);
  }
  assert.match(flagsAfter({ '--advertise': '127.0.0.1' }, {}), /--advertise=127\.0\.0\.1 /);
  const hidden = { ...host, reachedAt: undefined };
  assert.throws(() => nextSettings(undefined, { flags: {} }, hidden), /--advertise/);
  assert.deepEqual(nextSettings(after({}), { flags: {} }, hidden), after({}));
  assert.equal(nextSettings(undefined, { flags: { '--subnet': 'S' } }, hidden).flags['--network'], 'routed');
});

test('stored settings are read back, and damaged or newer ones are refused in words', async () => {
  assert.deepEqual(parseSettings(JSON.stringify(after({}))), after({}));
  assert.throws(() => parseSettings('{"version": 2}'), /has format 2.*Upgrade/);
  const holds = (text) => assert.throws(() => parseSettings(text), /is damaged/);
  await fc.assert(fc.property(fc.oneof(fc.string(), fc.json()), holds), { seed: 22 });
});

test('routes are given for each subnet that clients must reach', () => {
  const commands = (runtimes, address, advertise) =>
    routesFor(
      { advertise, runtimes: Object.entries(runtimes).map(([name, subnet]) => ({ name, subnet })) },
      address,
    ).map(({ command }) => command);
  assert.deepEqual(commands({ docker: 'fd00:1::/64' }, '192.0.2.7'), [
    'ip -6 route add fd00:1::/64 via HOST_ADDRESS',
    'ip6tables -I DOCKER-USER -d fd00:1::/64 -j ACCEPT',
  ]);
  const domains = { xen: '10.1.0.0/24', qemu: '10.1.0.0/24', process: '127.1.0.0/24' };
  assert.deepEqual(commands(domains, '192.0.2.7'), ['ip route add 10.1.0.0/24 via 192.0.2.7']);
  assert.deepEqual(commands(domains, '192.0.2.7', '192.0.2.7'), []);
});
