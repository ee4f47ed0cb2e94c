import assert from 'node:assert/strict';
import { after, before, describe, type TestContext, test } from 'node:test';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { tableOf } from '../dns-lb/client.ts';
import { type DigReply, dig } from './harness/dig.ts';
import type { Machine } from './harness/machine.ts';
import { type RemoteNameServer, startNameServer } from './harness/remote-name-server.ts';
import { type Sandbox, startSandbox } from './harness/sandbox.ts';
import { startUnbound } from './harness/unbound.ts';

type Ask = (query: string) => Promise<DigReply>;

const NAMES = {
  web: ['192.0.2.1', '192.0.2.2', '2001:db8::1'],
  'blue.web': ['192.0.2.1'],
  'green.idle': ['192.0.2.3'],
  'shop.eu': ['192.0.2.4'],
  idle: [],
};
// Long enough that nothing which may be cached expires during a test.
const TTL = 300;

let sandbox: Sandbox | undefined;
let machine: Machine;
let server: RemoteNameServer;

before(async () => {
  sandbox = await startSandbox();
  machine = await sandbox.addMachine('dns');
  server = await startNameServer(machine, { ...DNS_DEFAULTS, ttl: TTL }, tableOf(NAMES));
});
after(() => sandbox?.close());

function dataOf({ answers }: DigReply): string[] {
  return answers.map(({ data }) => data).sort();
}

function assertEmpty(reply: DigReply, status: string): void {
  const seen = [reply.status, reply.answers, reply.authorities.map(({ type }) => type)];
  assert.deepEqual(seen, [status, [], ['SOA']], reply.text);
}

async function throughUnbound(t: TestContext, strict: boolean): Promise<Ask> {
  const unbound = await startUnbound(machine, { zone: 'edge.test', server, strict });
  t.after(() => unbound.close());
  return (query) => dig(machine, unbound, query);
}

const routes: Record<string, (t: TestContext) => Promise<Ask>> = {
  'directly over UDP': async () => (query) => dig(machine, server, `${query} +ignore`),
  'directly over TCP': async () => (query) => dig(machine, server, `${query} +tcp`),
  'through Unbound': (t) => throughUnbound(t, false),
  'through Unbound with strict minimisation': (t) => throughUnbound(t, true),
};

for (const [title, open] of Object.entries(routes)) {
  describe(`dig ${title}`, () => {
    test('finds services and builds, also under a parent with no address', async (t) => {
      const ask = await open(t);
      assert.deepEqual(dataOf(await ask('blue.web.edge.test A')), ['192.0.2.1']);
      assert.deepEqual(dataOf(await ask('WeB.eDgE.test A')), ['192.0.2.1', '192.0.2.2']);
      assert.deepEqual(dataOf(await ask('web.edge.test AAAA')), ['2001:db8::1']);
      assert.deepEqual(dataOf(await ask('green.idle.edge.test A')), ['192.0.2.3']);
      assert.deepEqual(dataOf(await ask('shop.eu.edge.test A')), ['192.0.2.4']);
      assert.deepEqual(dataOf(await ask('edge.test NS')), ['ns.edge.test.']);
    });

    test('tells a missing name from a missing type and from another zone', async (t) => {
      const ask = await open(t);
      assertEmpty(await ask('missing.edge.test A'), 'NXDOMAIN');
      assertEmpty(await ask('red.web.edge.test A'), 'NXDOMAIN');
      assertEmpty(await ask('blue.web.edge.test AAAA'), 'NOERROR');
      assertEmpty(await ask('web.edge.test HTTPS'), 'NOERROR');
      assert.equal((await ask('example.com A')).status, 'REFUSED');
    });

    test('finds a first instance and a new service at once, just after finding nothing', async (t) => {
      const ask = await open(t);
      t.after(() => server.setTable(tableOf(NAMES)));
      // These leave a long-lived SOA in a cache, which must not lend its TTL to the empty answers.
      await ask('edge.test SOA');
      await ask('web.edge.test HTTPS');
      assertEmpty(await ask('idle.edge.test A'), 'NOERROR');
      assertEmpty(await ask('new.edge.test A'), 'NXDOMAIN');
      await server.setTable(tableOf({ ...NAMES, idle: ['192.0.2.5'], new: ['192.0.2.6'] }, 2));
      assert.deepEqual(dataOf(await ask('idle.edge.test A')), ['192.0.2.5']);
      assert.deepEqual(dataOf(await ask('new.edge.test A')), ['192.0.2.6']);
    });
  });
}

test("Unbound asks once per TTL, and for the service's name on its way to a build's", async (t) => {
  const ask = await throughUnbound(t, false);
  await server.takeCounts();
  for (let client = 0; client < 3; client++) await ask('blue.web.edge.test A');
  assert.deepEqual(await server.takeCounts(), { web: 1, 'blue.web': 1 });
});

describe('the dig commands of RFC 8906', () => {
  const edns = 'version: 0, flags:; udp: 1232';
  const ednsDo = 'version: 0, flags: do; udp: 1232';
  const cases: [query: string, status: string, flags: string, answers: number, edns?: string][] = [
    ['soa +noedns', 'NOERROR', 'qr aa', 1],
    ['type1000 +noedns', 'NOERROR', 'qr aa', 0],
    ['soa +noedns +cd', 'NOERROR', 'qr aa cd', 1],
    ['soa +noedns +ad', 'NOERROR', 'qr aa', 1],
    ['soa +noedns +zflag', 'NOERROR', 'qr aa', 1],
    ['soa +noedns +rec', 'NOERROR', 'qr aa rd', 1],
    ['+noedns +opcode=15 +header-only', 'NOTIMP', 'qr', 0],
    ['soa +noedns +tcp', 'NOERROR', 'qr aa', 1],
    ['soa +edns=0', 'NOERROR', 'qr aa', 1, edns],
    ['soa +edns=1 +noednsneg', 'BADVERS', 'qr', 0, edns],
    ['soa +edns=0 +ednsopt=100', 'NOERROR', 'qr aa', 1, edns],
    ['soa +edns=0 +ednsflags=0x40', 'NOERROR', 'qr aa', 1, edns],
    ['soa +edns=1 +noednsneg +ednsflags=0x40', 'BADVERS', 'qr', 0, edns],
    ['soa +edns=1 +noednsneg +ednsopt=100', 'BADVERS', 'qr', 0, edns],
    ['dnskey +dnssec +bufsize=512 +ignore', 'NOERROR', 'qr aa', 0, ednsDo],
    ['soa +edns=0 +dnssec', 'NOERROR', 'qr aa', 1, ednsDo],
    ['soa +edns=1 +noednsneg +dnssec', 'BADVERS', 'qr', 0, ednsDo],
    ['soa +edns=0 +cookie +nsid +expire +subnet=0.0.0.0/0', 'NOERROR', 'qr aa', 1, edns],
  ];
  for (const [query, status, flags, answers, expectedEdns] of cases) {
    test(`${query} gets ${status}`, async () => {
      const reply = await dig(machine, server, `+norec +noad +nocookie edge.test ${query}`);
      const seen = [reply.status, reply.flags, reply.answers.length, reply.edns];
      assert.deepEqual(seen, [status, flags, answers, expectedEdns], reply.text);
      assert.doesNotMatch(reply.text, /MBZ|OPT=100|malformed|extra bytes/);
    });
  }
});
