import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withoutSecrets } from '../../agent/configuration.ts';
import { forwardedPorts } from '../../agent/network/forwarded-ports.ts';
import { advertisedAddress } from '../../agent/network/settings.ts';
import { dnsTable } from '../../fleet/dns/table.ts';
import { roomOn } from '../../lib/optimizer/host-room.ts';
import { guestService, guestSpec, hostNamed } from '../support/samples.ts';

const record = (id, stage, { readyAt = 1, ...spec } = {}) => ({
  id,
  stage,
  readyAt: readyAt ?? undefined,
  spec: guestSpec({ port: 80, ...spec }),
});
const takers = (records, admitted = []) =>
  Object.fromEntries(
    forwardedPorts(records, new Set(admitted))
      .get(80)
      ?.pools.flatMap(({ servers }) => servers)
      .map(({ id, takesNew }) => [id, takesNew]) ?? [],
  );

test('an instance is forwarded to once it has passed a probe, and while it drains only if it is the last', () => {
  const booted = record('new', 'probing', { readyAt: null });
  assert.deepEqual(takers([booted, record('dead', 'cleaning')]), {});
  assert.deepEqual(takers([booted, record('old', 'draining')]), { old: true });
  assert.deepEqual(takers([booted, record('old', 'draining')], ['new']), { old: false, new: true });
});

test('a port stays with the service whose clients are on it', () => {
  const rival = record('rival', 'probing', { readyAt: null, service: 'shop', port: 8000, publicPort: 80, mode: 'tcp' });
  assert.deepEqual(takers([rival, record('old', 'draining')], ['rival']), { old: true });
});

test('a forwarded host has no room on a port that is taken, and a routed one none for a targetPort', () => {
  const residents = [{ service: 'shop', port: 80, mode: 'tcp', state: 'draining', runtime: 'process' }];
  const [routed, forwarded] = [hostNamed('a'), hostNamed('b', { advertise: '192.0.2.1' })];
  assert.deepEqual(roomOn(forwarded, residents, guestSpec({ port: 80 })), {
    room: 0,
    limit: 'forwards port 80 to shop',
  });
  assert.ok(roomOn(routed, residents, guestSpec({ port: 80 })).room > 0);
  assert.match(roomOn(routed, [], guestSpec({ port: 81, publicPort: 80 })).limit, /is routed/);
});

test('DNS names a forwarded host once, by its ready instances, and for a build only if it runs no other', () => {
  const ready = (hostAddress, build, state = 'ready') => ({ hostAddress, address: '172.18.0.2', build, state });
  const instances = [ready('192.0.2.1', 'main'), ready('192.0.2.1', 'main'), ready('192.0.2.1', 'old', 'draining')];
  instances.push(ready('192.0.2.2', 'main'), ready('192.0.2.2', 'old'));
  assert.deepEqual(
    dnsTable([guestService()], () => instances).records.map(
      ({ name, address, weight }) => `${name} ${address} ${weight}`,
    ),
    ['web 192.0.2.1 2', 'main.web 192.0.2.1 2', 'web 192.0.2.2 2'],
  );
});

test('only an address that clients could reach is advertised', async () => {
  assert.equal(await advertisedAddress({}), undefined);
  assert.equal(await advertisedAddress({ advertise: '2001:DB8:0::1' }), '2001:db8::1');
  for (const advertise of ['0.0.0.0', '::', 'edge.example', '10.0.0.1:80', '224.0.0.1', '', '1.2.3.4\n  bind :22']) {
    await assert.rejects(advertisedAddress({ advertise }), /DNS cannot advertise/);
  }
  await assert.rejects(advertisedAddress({ advertise: '192.0.2.1', network: 'routed' }), /advertises no address/);
});

test('a secret is hidden in a log whose tail has cut it', () => {
  const secrets = { key: Buffer.from('BEGIN KEY\r\nAAAABBBB\r\nCCCCDDDD\r\n').toString('base64') };
  assert.equal(withoutSecrets('AAAABBBB\nCCCCDDDD\nbye', secrets), '[secret]\n[secret]\nbye');
});
