import assert from 'node:assert/strict';
import { Resolver } from 'node:dns/promises';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Packet } from 'dns2';
import * as fc from 'fast-check';
import { answer } from '../../agent/resolver/answer.ts';
import { OWN_PORT, shutsOut } from '../../agent/resolver/firewall.ts';
import { parseResolvConf } from '../../agent/resolver/gateway.ts';
import { questionFor, readFindings, writeQuery } from '../../agent/resolver/messages.ts';
import { LookupLimiter } from '../../agent/resolver/resolver.ts';
import { Upstreams } from '../../agent/resolver/upstreams.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { parseService } from '../../lib/model/service.ts';
import { parseSubnet } from '../../lib/support/addresses.ts';
import { settled, startBench } from '../support/bench.ts';
import { scratchDir, takenPort } from '../support/scratch.ts';
import { until } from '../support/until.ts';

const SERVER =
  "require('http').createServer((_, r) => r.end(JSON.stringify(process.env))).listen(8080, process.env.HOST)";

async function startWeb(t, min, site = undefined) {
  // The host has no resolver of its own, so nothing leaves loopback.
  const resolvConf = join(scratchDir(), 'resolv.conf');
  writeFileSync(resolvConf, '');
  const bench = await startBench(t, { hosts: [], agent: { resolvConf } });
  if (site) await bench.fleet.sites.set(site, {});
  const { url, token } = await bench.startAgent('a');
  await bench.fleet.links.add({ url, token, site });
  const builds = { main: { runtime: 'process', command: [process.execPath, '-e', SERVER] } };
  await bench.fleet.apply(parseService({ name: 'web', port: 8080, capacity: 9, replicas: { min, max: 1 }, builds }));
  const { gateway } = parseSubnet(bench.agents.get('a').info.runtimes[0].subnet);
  const resolver = new Resolver({ tries: 1, timeout: 5000 });
  resolver.setServers([`${gateway}:${OWN_PORT}`]);
  await until('it knows the zone', () => resolver.resolveSoa('edge.test').catch(() => false));
  return { bench, gateway, resolver };
}

test('a process is told of a resolver, which reaches a name server on loopback over the link', async (t) => {
  const { bench, gateway, resolver } = await startWeb(t, 1);
  const [{ address }] = await settled(bench.fleet, 1);
  const env = await (await fetch(`http://${address}:8080`)).json();
  assert.deepEqual(
    [env.EDGETIDE_ZONE, env.EDGETIDE_RESOLVER, env.EDGETIDE_RESOLVER_PORT],
    ['edge.test', gateway, '10053'],
  );
  for (const name of ['web.edge.test', 'WEB']) assert.deepEqual(await resolver.resolve4(name), [address]);
  await assert.rejects(resolver.resolve4('other.edge.test'), { code: 'ENOTFOUND' });
});

test('a lookup wakes a service; a restarted agent fails over between stored name servers by itself', async (t) => {
  const { bench, resolver } = await startWeb(t, 0);
  const woken = await until('it has an address', () => resolver.resolve4('web.edge.test').catch(() => false));
  assert.deepEqual(woken, [(await settled(bench.fleet, 1))[0].address]);

  bench.fleet.links.close();
  const client = new AgentClient(bench.agents.get('a'));
  t.after(() => client.close());
  const servers = [await takenPort(t), bench.fleet.nameServers.status()[0].port].map((port) => ({
    address: '127.0.0.1',
    port,
  }));
  const tell = (epoch) => client.call('resolver', { epoch, zones: [{ name: 'edge.test', servers }] });
  await tell(1);
  await assert.rejects(tell(0), /epoch 0/);
  await (await bench.stopAgent('a'))();
  assert.deepEqual(await resolver.resolve4('web.edge.test'), woken);
});

test('whatever is sent while nothing answers gets a failure or no reply, and never a denial', async () => {
  const plan = { epoch: 0, zones: [{ name: 'edge.test', servers: [] }] };
  const setting = {
    upstreams: new Upstreams({ ask: async () => undefined }, () => plan),
    transport: 'udp',
    hostResolvers: [],
  };
  const damage = fc.array(fc.tuple(fc.nat(41), fc.nat(255)), { maxLength: 3 });
  const property = fc.asyncProperty(damage, fc.nat(60), async (changes, length) => {
    const message = writeQuery(questionFor('web.edge.test', 1));
    for (const [at, byte] of changes) message[at] = byte;
    const reply = await answer(message.subarray(0, length), setting);
    assert.ok(!reply || [1, 2, 4].includes(reply[3] & 0xf));
  });
  await fc.assert(property, { seed: 10, numRuns: 500 });
});

test('one instance’s lookups are bounded, and leave room for another’s', () => {
  const limiter = new LookupLimiter();
  const ask = (client) => limiter.run(client, () => new Promise(() => undefined));
  assert.equal(Array.from({ length: 200 }, () => ask('a')).filter(Boolean).length, 128);
  assert.ok(ask('b'));
});

test('resolv.conf gives its addresses alone', () => {
  const text = '#nameserver 10.0.0.9\nnameserver 127.0.0.53 # stub\nnameserver x\nnameserver\t::1\r\nsearch a';
  assert.deepEqual(parseResolvConf(text), ['127.0.0.53', '::1']);
});

test('a firewall shuts the resolver out if it drops input and has no rule for its port', () => {
  const table = (policy, rule = '') =>
    `table ip filter {\nchain INPUT {\ntype filter hook input priority filter; policy ${policy};\n${rule}\n}\n}\n`;
  assert.deepEqual([table('accept'), table('drop'), table('drop', 'udp dport 10053 accept')].map(shutsOut), [
    false,
    true,
    false,
  ]);
});

test('a lookup is its host’s site’s, even if that has no networks', async (t) => {
  const { bench, resolver } = await startWeb(t, 0, 'north');
  const woken = [];
  bench.fleet.subscribe((event) => event.type === 'wake' && woken.push(event.site));
  await until('it has an address', () => resolver.resolve4('web.edge.test').catch(() => false));
  await until('it has woken', () => woken.length > 0);
  assert.deepEqual(woken, ['north']);
});

test('an alias that leads out of the zone is followed', async () => {
  const replyWith = (query, record) => {
    const packet = Packet.createResponseFromRequest(Packet.parse(query));
    packet.answers.push({ name: packet.questions[0].name, class: 1, ...record });
    return packet.toBuffer();
  };
  const upstreams = {
    zoneOf: (name) => (name.endsWith('.edge.test') ? { name: 'edge.test' } : undefined),
    askZone: async (_, question) => replyWith(writeQuery(question), { type: 5, ttl: 7, domain: 'db.example.org' }),
    askHost: async (_, query) => replyWith(query, { type: 1, ttl: 60, address: '192.0.2.1' }),
  };
  const reply = await answer(writeQuery(questionFor('db.edge.test', 1)), { upstreams, transport: 'udp' });
  assert.deepEqual(readFindings(reply).addresses, [{ address: '192.0.2.1', ttl: 7 }]);
});
