import assert from 'node:assert/strict';
import { createPrivateKey, X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { join } from 'node:path';
import { type TestContext, test } from 'node:test';
import { parseAcmeSettings } from '../../fleet/dns/certificates/settings.ts';
import type { FleetEvent } from '../../lib/model/events.ts';
import type { KeyPair } from '../../lib/model/ingress.ts';
import { parseService } from '../../lib/model/service.ts';
import { listen } from '../../lib/support/listen.ts';
import { pairFor } from '../support/certificates.ts';
import { edgetide, launch } from '../support/command.ts';
import { openFleet } from '../support/fleet.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';
import { loopbackMachine } from './harness/loopback.ts';
import { type Pebble, type PebbleOptions, startPebble } from './harness/pebble.ts';
import { certificateFor } from './harness/secure-registry.ts';

const WEB = {
  name: 'web',
  port: 443,
  capacity: 10,
  tls: 'auto',
  hostnames: ['edge.test'],
  builds: { main: { runtime: 'process', command: ['true'] } },
};

async function pebbleFor(t: TestContext, dnsPort: number, options: Partial<PebbleOptions> = {}): Promise<Pebble> {
  const [port] = [sparePort(), sparePort()];
  const pebble = await startPebble(loopbackMachine(scratchDir()), { dns: `127.0.0.1:${dnsPort}`, port, ...options });
  t.after(() => pebble.stop());
  return pebble;
}

/** A fleet with a name server and no hosts, and a Pebble that asks that name server. */
async function startRig(t: TestContext, options: Partial<PebbleOptions> = {}) {
  const dns = { zone: 'edge.test', address: '127.0.0.1', port: sparePort(), ttl: 1 };
  const pebble = await pebbleFor(t, dns.port, options);
  const dataDir = scratchDir();
  const events: FleetEvent[] = [];
  const rig = {
    pebble,
    events,
    fleet: openFleet(dataDir),
    configure(changes = {}): void {
      const { directory, caFile } = pebble;
      rig.fleet.certificates.settings = parseAcmeSettings({ agree: true, directory, caFile, ...changes });
    },
    async open(): Promise<void> {
      rig.configure();
      rig.fleet.subscribe((event) => event.type === 'certificate' && events.push(event));
      await rig.fleet.nameServers.claim('test', dns);
    },
    async restart(): Promise<void> {
      await rig.fleet.close();
      rig.fleet = openFleet(dataDir);
      await rig.open();
    },
    apply: (changes = {}) => rig.fleet.apply(parseService({ ...WEB, ...changes })),
    status: () => rig.fleet.certificates.status('web'),
    pair: () => rig.fleet.certificates.keyPairOf('web'),
    next: (old?: KeyPair): Promise<KeyPair> =>
      until('a new one is served', () => rig.pair()?.chain !== old?.chain && rig.pair(), 20_000),
    failed: (count = 1) => until('an order has failed', () => rig.status().failures >= count && rig.status(), 30_000),
  };
  t.after(() => rig.fleet.close());
  await rig.open();
  return rig;
}

test('a certificate is issued through rejected nonces, kept, and replaced when the names change', async (t) => {
  const rig = await startRig(t, { nonceRejection: 30 });
  const changed: string[] = [];
  rig.fleet.certificates.onChange((service) => changed.push(service));
  assert.deepEqual(
    (await rig.apply()).warnings.filter((each) => /certif/.test(each)),
    [],
  );
  const first = await rig.next();
  const [leaf, issuer] = first.chain.split(/(?=-----BEGIN)/).map((pem) => new X509Certificate(pem));
  assert.ok(leaf.checkPrivateKey(createPrivateKey(first.key)));
  assert.ok(leaf.verify(issuer.publicKey));
  assert.ok(issuer.verify(new X509Certificate(readFileSync(rig.pebble.rootFile)).publicKey));
  assert.deepEqual(rig.status().serving.names.sort(), ['edge.test', 'web.edge.test']);
  assert.deepEqual(changed, ['web']);

  await rig.restart();
  await rig.fleet.deleteService('web');
  assert.equal(rig.pair(), undefined);
  await rig.restart();
  await rig.apply();
  assert.deepEqual([rig.pair(), rig.status().ordering], [first, false]);

  await rig.apply({ hostnames: ['stale.edge.test'] });
  assert.equal(rig.status().ordering, true);
  await rig.apply({ hostnames: ['shop.edge.test'] });
  assert.deepEqual(rig.pair(), first);
  await rig.next(first);
  assert.deepEqual(rig.status().serving.names.sort(), ['shop.edge.test', 'web.edge.test']);
  assert.doesNotMatch(JSON.stringify(rig.events), /stale|PRIVATE|problem"/);
  await assert.rejects(rig.apply({ hostnames: ['shop.other.test'] }), /outside the zone/);
});

test('it renews on schedule, and outlasts an authority that is down', async (t) => {
  const rig = await startRig(t, { lifeSeconds: 6 });
  await rig.apply();
  const first = await rig.next();
  const { serving, nextOrderAt } = rig.status();
  assert.equal(nextOrderAt, Math.round(serving.notAfter - (serving.notAfter - serving.notBefore) / 3));
  const second = await rig.next(first);
  assert.ok(Date.now() >= nextOrderAt);

  await rig.pebble.stop();
  assert.match((await rig.failed()).problem, /Cannot reach 127\.0\.0\.1:\d+ \(ECONNREFUSED\)/);
  assert.deepEqual(rig.pair(), second);
  await rig.pebble.start({ lifeSeconds: 3600 });
  await rig.next(second);
  assert.deepEqual([rig.status().problem, rig.status().failures], [undefined, 0]);
  const changes = rig.events.map(({ change }) => change).filter((change) => change !== 'expired');
  assert.match(changes.join(), /^new,new,(problem,)+new$/);
});

test('a refusal is told in the authority’s words, and its wait is stored', async (t) => {
  const rig = await startRig(t, { dns: `127.0.0.1:${sparePort()}`, needsEab: true });
  const supplied = await pairFor(['edge.test']);
  await rig.fleet.secrets.set('both', Buffer.from(`${supplied.chain}\n${supplied.key}`), 0);
  await rig.apply({ tls: { certificate: { secret: 'both' }, key: { secret: 'both' } } });
  const own = rig.pair();
  await rig.apply();
  const unbound = await rig.failed();
  assert.match(unbound.problem, /answered 403: .*externalAccountBinding.*--acme-eab-id/);
  await rig.restart();
  rig.fleet.certificates.review();
  assert.deepEqual([rig.status(), rig.pair()], [unbound, own]);

  const eab = { eabId: rig.pebble.eab.id, eabKey: rig.pebble.eab.key };
  rig.configure(eab);
  assert.match((await rig.failed()).problem, /could not validate .*edge\.test: .*delegated/);
  rig.configure({ ...eab, caFile: undefined });
  assert.match((await rig.failed()).problem, /--acme-ca/);

  await rig.pebble.start({ dns: `127.0.0.1:${rig.fleet.nameServers.status()[0].port}` });
  rig.configure({ ...eab, email: 'owner@edge.test' });
  await rig.next(own);
  assert.match(rig.status().serving.issuer, /Pebble/);
});

// Pebble neither limits rates nor hangs.
test('nothing is sent before the owner agrees, Retry-After is honoured, and closing stops an order', async (t) => {
  const rig = await startRig(t);
  const tls = await certificateFor('127.0.0.1');
  let requests = 0;
  const server = createServer(tls, (_, response) => {
    if (++requests > 1) return;
    const problem = { type: 'urn:ietf:params:acme:error:rateLimited', detail: 'too many\n\u001b[2Jcertificates' };
    response.writeHead(429, { 'retry-after': '86400' }).end(JSON.stringify(problem));
  });
  t.after(() => server.close().closeAllConnections());
  const port = await listen(server, { who: 'The test', address: '127.0.0.1', port: 0, setting: 'nothing' });
  const busy = { directory: `https://127.0.0.1:${port}/dir`, caFile: join(scratchDir(), 'ca.pem') };
  writeFileSync(busy.caFile, tls.cert);

  rig.configure({ ...busy, agree: false });
  assert.match((await rig.apply()).warnings.join(), /--acme-agree/);
  await assert.rejects(rig.fleet.certificates.renew('web'), /--acme-agree/);
  assert.deepEqual([requests, rig.status().ordering], [0, false]);

  rig.configure(busy);
  const { records } = rig.fleet.store.catalogue;
  await records.put('edge.test', [{ name: 'edge.test', type: 'CAA', ttl: 60, value: '0 issue ";"' }]);
  assert.match((await rig.apply()).warnings.join(), /CAA records of edge\.test forbid/);
  await records.remove('edge.test');
  const before = Date.now();
  const { problem, nextOrderAt } = await rig.failed();
  assert.match(problem, /answered 429: too many \[2Jcertificates\. Wait/);
  assert.ok(nextOrderAt >= before + 86_400_000);

  const stopped = assert.rejects(rig.fleet.certificates.renew('web'), /was stopped/);
  await until('it has asked again', () => requests === 2);
  await rig.fleet.certificates.close();
  await stopped;
});

test('the commands', async (t) => {
  const dnsPort = sparePort();
  const pebble = await pebbleFor(t, dnsPort);
  const dir = scratchDir();
  const env = { ...process.env, HTTPS_PROXY: `http://127.0.0.1:${sparePort()}`, NO_PROXY: '', no_proxy: '' };
  const flags = ['--data-dir', join(dir, 'data'), '--port', 0, '--dns-port', dnsPort, '--log-format', 'json'];
  const { started, errors, lines } = await launch(t, ['start', ...flags, ...pebble.flags], { env });
  const run = (...args: string[]) => edgetide([...args, '--url', started.editorUrl]);
  writeFileSync(join(dir, 'web.yaml'), JSON.stringify(WEB));
  assert.equal((await run('apply', join(dir, 'web.yaml'))).code, 0);

  const renewed = await run('certificate', 'renew', 'web');
  assert.match(
    renewed.stdout,
    /^web has a new certificate\. The certificate from Pebble.* It renews on /,
    renewed.stderr,
  );
  assert.match((await run('certificate', 'ls')).stdout, /web +auto +valid .*edge\.test/);

  await pebble.stop();
  const refused = await run('certificate', 'renew', 'web');
  assert.equal(refused.code, 1);
  assert.match(refused.stderr, /web got no new certificate\. Cannot reach/);
  assert.match(
    (await run('status')).stdout,
    /: The order for a certificate failed.*ECONNREFUSED.*valid until .* The next try is at/,
  );
  const get = async (path: string): Promise<string> => (await fetch(started.editorUrl + path)).text();
  assert.match(
    await get('metrics'),
    /certificate_expiry_timestamp_seconds\{service="web"\} \d{10}\n.*certificate_problem\{service="web"\} 1/s,
  );
  const log = errors() + JSON.stringify(lines);
  assert.match(log, /"event":"certificate".*"change":"problem"/);
  assert.doesNotMatch(log + (await get('api/v1/status')) + (await get('api/v1/certificates')), /PRIVATE KEY/);
});
