import assert from 'node:assert/strict';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { tableOf } from '../dns-lb/client.ts';
import { BIN } from '../support/command.ts';
import { isListening, startDaemon } from './harness/daemon.ts';
import { launchOn } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startNameServer } from './harness/remote-name-server.ts';
import { requirePrograms } from './harness/requirements.ts';
import { startSandbox } from './harness/sandbox.ts';

const manual = readFileSync(packagePath('docs/guides/dns.md'), 'utf8');
const [WITH_GLUE, WITHOUT_GLUE] = [...manual.matchAll(/```zone\n(.*?)```/gs)].map(([, records]) =>
  records.replace(/^ +/gm, ''),
);
const ZONE = 'edge.example.com';
const SERVER = { address: '203.0.113.10', port: 53 };
const RESOLVER = { address: '127.0.0.53', port: 5353 };

/** A namespace with no way out, the balancer, and an Unbound that knows of it only by `records` in the parent zone. */
async function delegated(t, records, settings) {
  requirePrograms('unbound', 'ss');
  const sandbox = await startSandbox();
  t.after(() => sandbox.close());
  const machine = await sandbox.addMachine('dns');
  await machine.output('ip', ['address', 'add', `${SERVER.address}/32`, 'dev', 'lo']);
  const [parent, config] = [join(machine.dir, 'parent.zone'), join(machine.dir, 'unbound.conf')];
  writeFileSync(parent, `example.com. 60 IN SOA a.invalid. b.invalid. 1 60 60 60 60\n${records}`);
  writeFileSync(
    config,
    `server:
      interface: ${RESOLVER.address}@${RESOLVER.port}
      outgoing-interface: ${SERVER.address}
      do-ip6: no
      directory: "${machine.dir}"
      chroot: ""
      username: ""
      pidfile: ""
      use-syslog: no
      module-config: "iterator"
      local-zone: "." refuse
      local-zone: "example.com." transparent
    remote-control:
      control-enable: no
    auth-zone:
      name: "example.com."
      zonefile: "${parent}"
      for-downstream: no
    `,
  );
  const table = tableOf({ web: ['192.0.2.1'] });
  await startNameServer(machine, { ...DNS_DEFAULTS, ...SERVER, zone: ZONE, ...settings }, table);
  const isReady = () => isListening(machine, RESOLVER.address, RESOLVER.port);
  await startDaemon(machine, { name: 'unbound', command: ['unbound', '-d', '-c', config], isReady });
  const data = async (server, query) => (await dig(machine, server, query)).answers.map(({ data }) => data);
  return { machine, direct: (query) => data(SERVER, query), resolved: (query) => data(RESOLVER, query) };
}

test('the manual’s NS and glue lead a resolver to the balancer, which gives the same two records', async (t) => {
  const { machine, direct, resolved } = await delegated(t, WITH_GLUE, {});
  assert.deepEqual(await resolved(`web.${ZONE}`), ['192.0.2.1']);
  assert.deepEqual(await direct(`${ZONE} NS`), [`ns.${ZONE}.`]);
  assert.deepEqual(await direct(`ns.${ZONE} +tcp`), [SERVER.address]);
  assert.equal((await dig(machine, SERVER, `+norec ${ZONE} SOA`)).flags, 'qr aa');
  assert.equal((await dig(machine, SERVER, 'www.example.com')).status, 'REFUSED');
});

test('a server on all addresses has none for its own name, and is found by a name in the parent zone', async (t) => {
  const unnamed = await delegated(t, WITH_GLUE, { address: '0.0.0.0' });
  assert.deepEqual(await unnamed.direct(`ns.${ZONE}`), []);

  const { direct, resolved } = await delegated(t, WITHOUT_GLUE, { address: '0.0.0.0', nameServer: 'lb.example.com' });
  assert.deepEqual(await resolved(`web.${ZONE}`), ['192.0.2.1']);
  assert.deepEqual(await direct(`${ZONE} NS`), ['lb.example.com.']);
});

test('beside a listener on 127.0.0.53, as systemd-resolved has, port 53 is free on one address, not on all', async (t) => {
  const sandbox = await startSandbox();
  t.after(() => sandbox.close());
  const machine = await sandbox.addMachine('dns');
  const table = tableOf({});
  await startNameServer(machine, { ...DNS_DEFAULTS, address: '127.0.0.53', port: 53 }, table);
  const flags = ['--data-dir', join(machine.dir, 'data'), '--dns-port', '53', '--dns-address'];
  const { stderr } = await machine.run(process.execPath, [BIN, 'start', ...flags, '0.0.0.0']);
  assert.match(stderr, /cannot listen on 0\.0\.0\.0 port 53: the port is already in use/);
  await launchOn(machine, ['start', ...flags, '127.0.0.2']);
  assert.equal((await dig(machine, { address: '127.0.0.2', port: 53 }, 'edge.test SOA')).answers.length, 1);
});
