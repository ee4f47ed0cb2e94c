import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pool, serve, tableOf, tally } from './client.ts';
import { FLAG, query, RCODE, TYPE, words } from './wire.ts';

test('A, AAAA and HTTPS asked together for an IPv4 service: one answer, two empty with SOA, counted once', async (t) => {
  const { ask, counts } = await serve(t, tableOf({ web: pool(1) }));
  assert.deepEqual((await ask('web.edge.test')).addresses, pool(1));
  for (const type of [TYPE.AAAA, TYPE.HTTPS]) {
    const { rcode, answers, authorities } = await ask('web.edge.test', type);
    assert.deepEqual([rcode, answers], [RCODE.NOERROR, []]);
    assert.deepEqual(
      authorities.map(({ name, type, ttl, minimum }) => [name, type, ttl, minimum]),
      [['edge.test', TYPE.SOA, 5, 5]],
    );
  }
  assert.deepEqual(counts(), { web: 1 });
});

test('a mixed-case name gets the same answer and counter, with its case echoed', async (t) => {
  const { ask, counts } = await serve(t, tableOf({ web: pool(1) }));
  for (const name of ['web.edge.test', 'wEb.EdGe.TEST']) {
    const reply = await ask(name);
    assert.deepEqual([reply.questions[0]?.name, reply.answers[0]?.name, reply.addresses], [name, name, pool(1)]);
  }
  assert.deepEqual(counts(), { web: 2 });
});

test('a parent of a name that exists also exists, and is not counted', async (t) => {
  const { ask, counts } = await serve(t, tableOf({ 'blue.web.eu': pool(1) }));
  for (const name of ['web.eu.edge.test', 'eu.edge.test', 'edge.test']) {
    const { rcode, answers, authorities } = await ask(name);
    assert.deepEqual([rcode, answers, authorities[0]?.type], [RCODE.NOERROR, [], TYPE.SOA]);
  }
  assert.deepEqual(counts(), {});
});

test('clients that sort addresses, at TTL 0, give every instance the same share', async (t) => {
  const { ask } = await serve(t, tableOf({ web: pool(5) }), { ttl: 0 });
  const chosen: string[] = [];
  for (let client = 0; client < 50; client++) {
    chosen.push(...(await ask('web.edge.test')).addresses.toSorted().slice(0, 1));
  }
  assert.deepEqual([...tally(chosen).values()], [10, 10, 10, 10, 10]);
});

// A cache holds one answer per TTL and deals its addresses out in turn. Past 16 instances, evenness takes several TTLs.
for (const [instances, ttls] of [
  [5, 1],
  [16, 1],
  [20, 3],
  [60, 8],
] as const) {
  test(`many clients behind one cache, at TTL 30, give none of ${instances} over twice its share`, async (t) => {
    const { ask } = await serve(t, tableOf({ web: pool(instances) }), { ttl: 30 });
    const chosen: string[] = [];
    for (let refresh = 0; refresh < ttls; refresh++) {
      const { addresses } = await ask('web.edge.test');
      for (let client = 0; client < 1000; client++) chosen.push(addresses[client % addresses.length] ?? 'none');
    }
    assert.ok(Math.max(...tally(chosen).values()) <= (2 * chosen.length) / instances);
  });
}

test('five bytes and a response packet are dropped, and the next query works', async (t) => {
  const { send, counts } = await serve(t, tableOf({ web: pool(1) }));
  const response = query('web.edge.test', TYPE.A, { flags: FLAG.QR });
  const reply = await send(Buffer.from('hello'), response, query('web.edge.test', TYPE.A, { id: 7 }));
  assert.deepEqual([reply.header.id, reply.addresses], [7, pool(1)]);
  assert.deepEqual(counts(), { web: 1 });
});

test('a compression loop gets FORMERR, and the next query works', async (t) => {
  const { send, ask } = await serve(t, tableOf({ web: pool(1) }));
  const reply = await send(words(9, 0, 1, 0, 0, 0, 0xc00c, TYPE.A, 1));
  assert.deepEqual([reply.header.id, reply.rcode], [9, RCODE.FORMERR]);
  assert.deepEqual((await ask('web.edge.test')).addresses, pool(1));
});
