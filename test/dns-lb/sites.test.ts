import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import ipaddr from 'ipaddr.js';
import { bytesOf, NetworkTree } from '../../dns-lb/client-network.ts';
import { observed } from './handler.ts';
import { opt, query, RCODE, TYPE, words } from './wire.ts';

const SITES = [
  { name: 'default', networks: [], fallback: ['north', 'south'] },
  { name: 'north', networks: ['10.0.0.0/8', '2001:db8::/32'], fallback: ['south', 'default'] },
  { name: 'south', networks: ['10.2.0.0/16', '2001:db8:2::/48'], fallback: ['default', 'north'] },
];
const [CORE, NORTH, SOUTH] = ['192.0.2.1', '192.0.2.2', '192.0.2.3'];
const SITE_OF = { [CORE]: 'default', [NORTH]: 'north', [SOUTH]: 'south' };

function tableWith(addresses, more = {}) {
  const records = addresses.map((address) => ({ name: 'web', address, weight: 1, site: SITE_OF[address] }));
  return { serial: 1, names: ['web'], records, sites: SITES, ...more };
}
const served = (table = tableWith([CORE, NORTH, SOUTH])) =>
  observed(table, { zone: 'edge.test', ttl: 0, rateLimit: 0 });

function subnet(network, scope = 0) {
  const [address, prefix] = ipaddr.parseCIDR(network);
  const bytes = address.toByteArray().slice(0, Math.ceil(prefix / 8));
  return Buffer.from([...words(8, 4 + bytes.length, address.kind() === 'ipv4' ? 1 : 2), prefix, scope, ...bytes]);
}
const asking = (data, type = TYPE.A) => query('web.edge.test', type, { additionals: data ? [opt({ data })] : [] });
const addressIn = (reply) => reply.subarray(asking().length + 12, asking().length + 16).join('.');
const ask = ({ handler }, client, data) => handler.respond(asking(data), 'udp', client, 0);

for (const [client, address] of [
  ['10.1.0.9', NORTH],
  ['10.2.0.9', SOUTH],
  ['::ffff:10.2.0.9', SOUTH],
  ['2001:db8:1::9', NORTH],
  ['2001:db8:2::9', SOUTH],
  ['203.0.113.9', CORE],
  ['fe80::1%eth0', CORE],
]) {
  test(`${client} is answered with ${SITE_OF[address]}, on the fast path`, (t) => {
    const server = served();
    const full = t.mock.method(server.handler, 'respondInFull');
    assert.equal(addressIn(ask(server, client)), address);
    assert.equal(full.mock.callCount(), 0);
  });
}

for (const [network, address, scope] of [
  ['10.2.3.0/24', SOUTH, 16],
  ['10.3.3.0/24', NORTH, 16],
  ['10.200.3.0/24', NORTH, 9],
  ['10.0.0.0/8', NORTH, 16],
  ['203.0.113.0/24', CORE, 1],
  ['2001:db8:2:300::/56', SOUTH, 48],
  ['0.0.0.0/0', SOUTH, 0],
]) {
  test(`a resolver in the south that asks for ${network} gets ${SITE_OF[address]}, with a scope of ${scope}`, () => {
    const reply = ask(served(), '10.2.0.53', subnet(network));
    assert.equal(addressIn(reply), address);
    const record = opt({ data: subnet(network, scope) });
    assert.deepEqual(reply.subarray(-record.length), record);
  });
}

test('an empty answer holds for every client, and without sites the option is passed over', () => {
  const data = subnet('10.2.3.0/24');
  const empty = served().handler.respond(asking(data, TYPE.AAAA), 'udp', '10.1.0.1', 0);
  assert.deepEqual(empty.subarray(-data.length), data);
  const plain = ask(served(tableWith([CORE], { sites: undefined })), '10.1.0.1', data);
  assert.deepEqual(plain.subarray(-opt().length), opt());
});

for (const [fault, data] of [
  ['bits past its prefix', subnet('10.2.3.0/23')],
  ['a scope', subnet('10.2.3.0/24', 24)],
  ['an unknown family', words(8, 4, 3, 0)],
  ['too few bytes', words(8, 6, 1, 24 << 8, 0x0a02)],
  ['a twin', Buffer.concat([subnet('10.2.3.0/24'), subnet('10.2.3.0/24')])],
]) {
  test(`a client subnet with ${fault} gets FORMERR, and is not counted`, () => {
    const server = served();
    assert.deepEqual([ask(server, '10.1.0.1', data)[3] & 15, server.counts()], [RCODE.FORMERR, {}]);
  });
}

test('an empty site is answered by its first fallback that is not, and a full one spills only its excess', () => {
  assert.equal(addressIn(ask(served(tableWith([CORE, SOUTH])), '10.1.0.1')), SOUTH);
  assert.equal(addressIn(ask(served(tableWith([CORE])), '10.1.0.1')), CORE);
  const spills = [{ name: 'web', site: 'north', shares: { north: 0.75, south: 0.25 } }];
  const server = served(tableWith([CORE, NORTH, SOUTH], { spills }));
  const answers = Array.from({ length: 100 }, () => addressIn(ask(server, '10.1.0.1')));
  assert.deepEqual(
    [NORTH, SOUTH].map((address) => answers.filter((each) => each === address).length),
    [75, 25],
  );
  assert.equal(addressIn(ask(server, '10.2.0.1')), SOUTH);
});

test('one resolver’s held lookups for two sites are two lookups, each answered with its own site', async () => {
  const server = served(tableWith([], { held: [{ name: 'web', starting: [] }] }));
  const replies = ['10.1.0.0/24', '10.2.0.0/24'].map((network) => ask(server, '203.0.113.53', subnet(network)));
  server.amend(tableWith([NORTH, SOUTH], { sites: undefined }));
  assert.deepEqual([(await Promise.all(replies)).map(addressIn), server.counts()], [[NORTH, SOUTH], { web: 2 }]);
});

test('both paths give the same bytes, whatever the option holds', () => {
  const networks = fc.constantFrom('10.2.3.0/24', '10.1.0.0/16', '2001:db8:2::/56', '0.0.0.0/0');
  const edits = fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 });
  const property = fc.property(networks, edits, fc.constantFrom(TYPE.A, TYPE.AAAA), (network, changes, type) => {
    const data = subnet(network);
    for (const [at, byte] of changes) data[at % data.length] = byte;
    const [fast, full] = ['respond', 'respondInFull'].map((method) =>
      served().handler[method](asking(data, type), 'udp', '10.2.0.1', 0),
    );
    assert.deepEqual(fast, full);
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
});

test('the longest prefix wins, and every address within the scope has the same site', () => {
  const octet = fc.nat(255);
  const property = fc.property(fc.array(fc.tuple(octet, fc.nat(8))), octet, (pairs, asked) => {
    const networks = pairs.map(([first, prefix]) => ({ first: (first >> (8 - prefix)) << (8 - prefix), prefix }));
    const tree = new NetworkTree();
    for (const { first, prefix } of networks) tree.add(`${first}.0.0.0/${prefix}`, `${first}/${prefix}`);
    const agree = (a, b, bits) => (a ^ b) >> (8 - bits) === 0;
    const { value, scope } = tree.match([asked, 0, 0, 0]);
    for (let other = 0; other < 256; other++) {
      if (!agree(other, asked, scope)) continue;
      const [best] = networks
        .filter(({ first, prefix }) => agree(first, other, prefix))
        .sort((a, b) => b.prefix - a.prefix);
      assert.equal(value, best && `${best.first}/${best.prefix}`);
    }
  });
  return fc.assert(property, { seed: 1, numRuns: 300 });
});

test('a socket’s text for an address is read as ipaddr.js reads it', () => {
  const text = fc.oneof(
    fc.ipV4(),
    fc.ipV6().map((address) => ipaddr.parse(address).toString()),
  );
  const property = fc.property(text, (address) => {
    assert.deepEqual(bytesOf(address), ipaddr.parse(address).toByteArray());
  });
  return fc.assert(property, { seed: 1 });
});
