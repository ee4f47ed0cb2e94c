import assert from 'node:assert/strict';
import { test } from 'node:test';
import { askTcp, connectTcp, pool, serve, tableOf } from './client.ts';
import { FLAG, opt, query, TYPE } from './wire.ts';

const cases: [string, string[], number][] = [
  ['a dual-stack name counts the larger of its two tallies', ['192.0.2.1', '2001:db8::1'], 3],
  ['an IPv4 name does not count AAAA lookups', ['192.0.2.1'], 2],
  ['a name with nothing ready counts either family', [], 3],
];
for (const [title, addresses, count] of cases) {
  test(title, async (t) => {
    const { ask, counts } = await serve(t, tableOf({ web: addresses }));
    for (const type of [TYPE.A, TYPE.A, TYPE.AAAA, TYPE.AAAA, TYPE.AAAA, TYPE.TXT]) await ask('web.edge.test', type);
    assert.deepEqual(counts(), { web: count });
  });
}

test('counts are per name, outlive a new table and are taken once', async (t) => {
  const { server, ask, counts } = await serve(t, tableOf({ web: pool(1), 'blue.web': pool(1) }));
  for (const name of ['web', 'blue.web', 'blue.web', 'missing']) await ask(`${name}.edge.test`);
  server.setTable(tableOf({ web: pool(2) }));
  assert.deepEqual(counts(), { web: 1, 'blue.web': 2 });
  assert.deepEqual(counts(), {});
});

test('a service called constructor is counted like any other', async (t) => {
  const { server, ask, counts } = await serve(t, tableOf({ constructor: pool(1) }));
  assert.equal(server.takeCounts().constructor, undefined);
  await ask('constructor.edge.test');
  assert.deepEqual(counts(), { constructor: 1 });
});

test('a reply too large for UDP is truncated, and only its TCP retry is counted', async (t) => {
  const long = (letter: string): string => Array(4).fill(letter.repeat(59)).join('.');
  const { server, send, counts } = await serve(t, tableOf({ [long('a')]: [] }), { nameServer: long('n') });
  const name = `${long('a')}.edge.test`;
  for (const additionals of [[], [opt({ size: 512 })]]) {
    const reply = await send(query(name, TYPE.A, { additionals }));
    assert.ok(reply.flags & FLAG.TC);
    assert.deepEqual([reply.authorities, reply.additionals.length], [[], additionals.length]);
  }
  assert.deepEqual(counts(), {});

  const retry = await askTcp(await connectTcp(t, server.port), query(name));
  assert.deepEqual([retry.flags & FLAG.TC, retry.authorities.length], [0, 1]);
  assert.deepEqual(counts(), { [long('a')]: 1 });
  assert.equal((await send(query(name, TYPE.A, { additionals: [opt()] }))).flags & FLAG.TC, 0);
});
