import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Packet } from 'dns2';
import * as fc from 'fast-check';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { decode, pool, tableOf } from './client.ts';
import { observed } from './handler.ts';
import { FLAG, opt, query, TYPE, words } from './wire.ts';

const LONG = Array(4).fill('x'.repeat(59)).join('.');
// "an" and "c0" have the same hash; "ns" and "hostmaster" are also names in the SOA.
const NAMES = ['web', 'blue.web', 'an', 'c0', 'ns', 'hostmaster', LONG];
const ADDRESSES = [...pool(14), '2001:db8::1', '2001:db8::2', '64:ff9b::192.0.2.1'];
const COOKIE = words(10, 8, 1, 2, 3, 4);
const name = fc.constantFrom(...NAMES);
const often = (common, rare) => fc.oneof({ arbitrary: common, weight: 6 }, rare);

const entry = fc.record({
  name,
  addresses: fc.subarray(ADDRESSES),
  weights: fc.array(fc.integer({ min: 1, max: 3 }), { minLength: 1 }),
  held: often(fc.constant(false), fc.constant(true)),
});
const patch = fc
  .tuple(fc.nat(2 ** 32 - 1), fc.array(entry, { maxLength: 5 }), fc.array(name, { maxLength: 1 }))
  .map(([serial, entries, removed]) => ({
    serial,
    removed,
    names: entries.map(({ name }) => name),
    records: entries.flatMap(({ name, addresses, weights }) =>
      addresses.map((address, at) => ({ name, address, weight: weights[at % weights.length], site: 'default' })),
    ),
    held: entries.filter(({ held }) => held).map(({ name }) => ({ name, starting: pool(2) })),
  }));
const settings = fc.record({
  zone: often(fc.constant('edge.test'), fc.constant('test')),
  ttl: fc.constantFrom(0, 5, 86_400),
  rateLimit: fc.constantFrom(0, 1),
  nameServer: fc.constantFrom(undefined, 'web.edge.test', LONG.replaceAll('x', 'n')),
});
const edns = fc.record({
  size: fc.constantFrom(0, 512, 1232, 4096),
  version: often(fc.constant(0), fc.constant(1)),
  flags: fc.constantFrom(0, 0x8000, 0x40),
  data: fc.constantFrom(words(), COOKIE, Buffer.concat([words(3, 0), COOKIE]), words(10, 8, 1), Buffer.of(0)),
});
const message = fc
  .record({
    name,
    capitals: fc.nat(),
    type: often(fc.constantFrom(TYPE.A, TYPE.AAAA, TYPE.HTTPS), fc.constantFrom(...Object.values(TYPE))),
    id: fc.nat(0xffff),
    flags: fc.subarray([FLAG.RD, FLAG.AD, FLAG.CD, FLAG.TC, FLAG.AA, FLAG.RA, FLAG.Z, 3]),
    edns: fc.option(edns, { freq: 2 }),
    edits: often(fc.constant([]), fc.array(fc.tuple(fc.nat(), fc.nat(255)), { maxLength: 2 })),
    resize: often(fc.constant(0), fc.integer({ min: -12, max: 2 })),
  })
  .map(({ name, capitals, type, id, flags, edns, edits, resize }) => {
    const cased = `${name}.edge.test`.replace(/./g, (char, at) => ((capitals >> at) & 1 ? char.toUpperCase() : char));
    const additionals = edns ? [opt(edns)] : [];
    const bytes = query(cased, type, { id, flags: flags.reduce((all, flag) => all | flag, 0), additionals });
    for (const [at, byte] of edits) bytes[at % bytes.length] = byte;
    return Buffer.concat([bytes], bytes.length + resize);
  });
const asking = fc.record({
  message,
  times: fc.integer({ min: 1, max: 14 }),
  transport: often(fc.constant('udp'), fc.constant('tcp')),
  client: fc.constantFrom('127.0.0.1', '198.51.100.7'),
});
const steps = fc.array(often(asking, fc.oneof(fc.record({ patch }), fc.record({ settings }))), {
  maxLength: 40,
  size: 'max',
});

async function play(method, first, steps) {
  const { handler, amend, counts, limited, held } = observed(tableOf(Object.fromEntries(NAMES.map((n) => [n, []]))));
  amend(first);
  const [replies, taken] = [[], []];
  for (const [index, { patch, settings, message, times = 0, transport, client }] of steps.entries()) {
    if (patch) amend(patch, index * 100);
    if (settings) handler.configure({ ...DNS_DEFAULTS, ...settings });
    for (let time = 0; time < times; time++) replies.push(handler[method](message, transport, client, index * 100));
    handler.expire(index * 100);
    taken.push(counts());
  }
  handler.expire(Number.POSITIVE_INFINITY);
  return { replies: (await Promise.all(replies)).map((reply) => reply?.toString('hex')), taken, limited, held };
}

test('the fast path gives the bytes, counts, turns and limits that dns2 does, as the zone changes', async () => {
  const property = fc.asyncProperty(patch, steps, async (first, steps) => {
    assert.deepEqual(await play('respond', first, steps), await play('respondInFull', first, steps));
  });
  await fc.assert(property, { seed: 1035, numRuns: 300 });
});

test('the queries that clients and resolvers send do not go through dns2', (t) => {
  const { handler } = observed(tableOf({ web: pool(12), an: ['192.0.2.1'], c0: ['192.0.2.2'] }));
  const ask = (message) => handler.respond(message, 'udp', '127.0.0.1', 0);
  const types = [TYPE.A, TYPE.AAAA, TYPE.HTTPS];
  for (const type of types) ask(query('web.edge.test', type));
  const found = ['an', 'c0'].map((name) => decode(ask(query(`${name}.edge.test`))).addresses);
  assert.deepEqual(found, [['192.0.2.1'], ['192.0.2.2']]);

  const parse = t.mock.method(Packet.Header, 'parse');
  for (const type of types) {
    for (const additionals of [[], [opt({ flags: 0x8000 })], [opt({ data: COOKIE })]]) {
      assert.ok(ask(query('wEb.EDGE.test', type, { flags: FLAG.RD | FLAG.AD, additionals })));
    }
  }
  assert.equal(parse.mock.callCount(), 0);
  ask(query('web.edge.test', TYPE.TXT));
  assert.equal(parse.mock.callCount(), 1);
});
