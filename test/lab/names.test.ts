import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import type { Finding } from '../../agent/doctor/finding.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { tableOf } from '../dns-lb/client.ts';
import { BIN } from '../support/command.ts';
import { launchOn } from './harness/deployment.ts';
import { type DigReply, dig, digWithRetries } from './harness/dig.ts';
import type { Machine } from './harness/machine.ts';
import { startParentZone } from './harness/parent-zone.ts';
import { startNameServer } from './harness/remote-name-server.ts';
import { type Sandbox, startSandbox } from './harness/sandbox.ts';
import type { Endpoint } from './harness/unbound.ts';

const [PARENT, SERVER, OTHER, SPARE] = ['203.0.113.1', '203.0.113.10', '203.0.113.11', '203.0.113.12'];
const DELEGATIONS = `example NS ns.example
ns.example A ${SERVER}
example NS ns2.example
ns2.example A ${SPARE}
counted NS ns.counted
ns.counted A ${OTHER}
signed NS ns.signed
signed DS 1 13 2 ${'ab'.repeat(32)}
elsewhere NS parent`;

let sandbox: Sandbox;
let machine: Machine;
let resolver: Endpoint;

before(async () => {
  sandbox = await startSandbox();
  machine = await sandbox.addMachine('dns', PARENT);
  for (const address of [PARENT, SERVER, OTHER, SPARE]) {
    await machine.output('ip', ['address', 'add', `${address}/32`, 'dev', 'lo']);
  }
  resolver = await startParentZone(machine, { zone: 'com', records: DELEGATIONS });
});
after(() => sandbox.close());

const command = (...args: string[]): string[] => [
  `EDGETIDE_DATA_DIR=${join(machine.dir, 'data')}`,
  process.execPath,
  BIN,
  ...args,
];
const edgetide = (...args: string[]): Promise<string> => machine.output('env', command(...args));

/** One line for each finding. `wrapper` is a program to run it under. */
async function doctor(flags: string, wrapper: string[] = []): Promise<string> {
  const [program = '', ...args] = [...wrapper, 'env', ...command('doctor', '--json', ...flags.split(' '))];
  const { code, stdout, stderr } = await machine.run(program, args);
  assert.equal(stderr, '');
  const findings: Finding[] = JSON.parse(stdout).findings;
  assert.equal(code, Number(findings.some(({ status }) => status === 'fail')));
  return findings.map(({ status, check, detail, remedy = '' }) => `${status} ${check}: ${detail} ${remedy}`).join('\n');
}

const asking = (): string => `--resolver ${resolver.address}:${resolver.port}`;

test('before the start, doctor names what the parent zone lacks, and who holds port 53', async () => {
  const about = (zone: string, address = SERVER): Promise<string> =>
    doctor(`--zone ${zone} --dns-address ${address} ${asking()}`);
  const unprivileged = ['setpriv', '--bounding-set', '-net_bind_service'];
  const [good, missing, signed, elsewhere, reserved] = await Promise.all([
    about('example.com'),
    about('a.missing.com', OTHER),
    about('signed.com', SPARE),
    about('elsewhere.com', '203.0.113.99'),
    doctor(`--zone edge.test --dns-address ${SERVER}`, unprivileged),
  ]);
  assert.match(good, /^ok port 53.*\nok delegation.*\nok glue: ns\.example\.com is at 203\.0\.113\.10/);
  assert.match(missing, /fail delegation: com does not delegate.*"ns\.a\.missing\.com\. A 203\.0\.113\.11"/);
  assert.match(signed, /fail glue: com gives no address.*\nfail DNSSEC.*Remove the DS record/);
  assert.match(elsewhere, /no such address.*\nfail delegation: com sends resolvers to parent\.com/);
  assert.match(reserved, /^fail port 53.*CAP_NET_BIND_SERVICE.*\nwarn delegation: Not checked/);
  assert.match(await doctor(`--zone edge.test --dns-address ${PARENT}`), /unbound \(process \d+\) holds port 53/);

  const desktop = await sandbox.addMachine('desktop');
  await startNameServer(desktop, { ...DNS_DEFAULTS, address: '127.0.0.53', port: 53 }, tableOf({}));
  const { stdout } = await desktop.run('env', command('doctor', '--zone', 'edge.test', '--dns-address', '0.0.0.0'));
  assert.match(stdout, /systemd-resolved holds port 53\.\n.*DNSStubListener=no/);
});

test('a domain that is imported and delegated keeps its mail, and doctor finds its dead second server', async () => {
  const flags = ['--zone', 'example.com', '--dns-address', SERVER, '--dns-port', 53];
  await launchOn(machine, ['start', '--data-dir', join(machine.dir, 'data'), ...flags]);
  const key = `v=DKIM1; p=${'k'.repeat(2000)}`;
  const [imported] = await Promise.all([
    edgetide('record', 'import', packagePath('test/zone/registrar.zone')),
    edgetide('record', 'add', 's1._domainkey', 'TXT', key),
  ]);
  assert.match(imported, /example\.com +300 +MX +10 mail\.example\.com/);
  const findings = await doctor(asking());
  assert.match(findings, /ok answers by UDP: 203\.0\.113\.10.*\nok answers by TCP: 203\.0\.113\.10/);
  assert.match(findings, /fail glue: .*record add ns2\.example\.com A 203\.0\.113\.12/);
  assert.match(findings, /fail answers by TCP: 203\.0\.113\.12 does not answer.*Open TCP port 53/);

  const server = { address: SERVER, port: 53 };
  const directly = (query: string): Promise<DigReply> => dig(machine, server, query);
  const throughResolver = (query: string): Promise<DigReply> => digWithRetries(machine, resolver, query);
  for (const ask of [directly, throughResolver]) {
    const data = async (query: string): Promise<string[]> =>
      (await ask(query)).answers.map((record) => record.data).sort();
    assert.deepEqual(await data('example.com MX'), ['10 mail.example.com.', '20 backup.example.net.']);
    assert.deepEqual(await data('example.com CAA'), ['0 issue "letsencrypt.org; validationmethods=dns-01"']);
    assert.deepEqual(await data('www.example.com TXT'), ['"v=spf1 mx -all"', 'example.com.']);
    assert.deepEqual(await data('MAIL.example.com AAAA'), ['2001:db8::25']);
    assert.deepEqual(await data('_dmarc.example.com TXT'), ['"v=DMARC1; p=reject; note=\\"caf\\195\\169\\""']);
    assert.deepEqual(await data('_xmpp-client._tcp.example.com SRV'), ['5 0 5222 mail.example.com.']);
    assert.deepEqual(await data('a.b.parked.example.com MX'), ['0 .']);
    assert.equal((await data('s1._domainkey.example.com TXT')).join().replaceAll('" "', ''), `"${key}"`);
    assert.equal((await ask('_domainkey.example.com TXT')).status, 'NOERROR');
    assert.equal((await ask('s2._domainkey.example.com TXT')).status, 'NXDOMAIN');
  }
  assert.match((await directly('+ignore s1._domainkey.example.com TXT')).flags, /tc/);

  await edgetide('record', 'add', 'ns', 'A', SPARE);
  const own = await directly('ns.example.com');
  assert.deepEqual(own.answers, [{ name: 'ns.example.com.', ttl: 3600, type: 'A', data: SPARE }]);
});

test('through Unbound, a lookup of the apex or of a CNAME counts once for the service', async () => {
  const cname = { name: 'www.counted.com', type: 'CNAME', ttl: 60, value: 'web.counted.com' } as const;
  const server = await startNameServer(
    machine,
    { zone: 'counted.com', address: OTHER, port: 53, ttl: 5 },
    {
      ...tableOf({ web: ['192.0.2.1'] }),
      aliases: [{ name: 'web', hostname: 'counted.com' }],
      statics: [{ name: cname.name, records: [cname] }],
    },
  );
  for (const name of ['counted.com', cname.name]) {
    assert.equal((await dig(machine, resolver, name)).answers.at(-1)?.data, '192.0.2.1');
    await dig(machine, resolver, `${name} AAAA`);
    assert.deepEqual({ ...(await server.takeCounts()) }, { web: 1 });
  }
});
