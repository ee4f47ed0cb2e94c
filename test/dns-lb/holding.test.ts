import assert from 'node:assert/strict';
import { test } from 'node:test';
import { HOLD_MS, LATE_RETRY_MS, MAX_HELD } from '../../dns-lb/held-queries.ts';
import { asleep, connectTcp, decode, nextReply, pool, serve, tableOf } from './client.ts';
import { observed } from './handler.ts';
import { FLAG, framed, query, RCODE, TYPE } from './wire.ts';

const WAITING = 'waiting';

function sleeping(starting = []) {
  const seen = observed(asleep('web', starting));
  const ask = ({ at = 0, client = '127.0.0.1', type = TYPE.A, name = 'web', ...options } = {}) =>
    seen.handler.respond(query(`${name}.edge.test`, type, options), 'udp', client, at);
  return { ...seen, ask };
}

async function outcome(reply) {
  const bytes = await Promise.race([reply, undefined]);
  if (!bytes) return WAITING;
  const { answers, authorities } = decode(bytes);
  return [...answers, ...authorities].map(({ address = 'SOA', ttl }) => `${address} ${ttl}`).join();
}

test('a held lookup is counted and announced at once, and gets the normal answer when an address comes', async () => {
  const { ask, amend, counts, held } = sleeping();
  const [a, aaaa] = [ask(), ask({ type: TYPE.AAAA })];
  assert.deepEqual([counts(), held], [{ web: 1 }, ['web', 'web']]);
  amend(asleep('web', ['192.0.2.9']));
  amend(tableOf({ other: pool(1) }));
  assert.equal(await outcome(a), WAITING);
  amend({ ...tableOf({ web: pool(1) }), held: [{ name: 'web', starting: ['2001:db8::9'] }] });
  assert.deepEqual([await outcome(a), await outcome(aaaa), counts()], ['192.0.2.1 5', 'SOA 5', {}]);
});

test('after a second it gets a starting address of its family, or the empty answer, neither to be cached', async () => {
  const { ask, handler } = sleeping(pool(2));
  const [first, aaaa, later] = [ask(), ask({ type: TYPE.AAAA }), ask({ at: 400, client: '127.0.0.2' })];
  handler.expire(HOLD_MS - 1);
  assert.equal(await outcome(first), WAITING);
  handler.expire(HOLD_MS);
  assert.deepEqual(await Promise.all([first, aaaa, later].map(outcome)), ['192.0.2.1 0', 'SOA 0', WAITING]);
  assert.equal(handler.nextDeadline, 400 + HOLD_MS);
  handler.expire(400 + HOLD_MS);
  assert.deepEqual([await outcome(later), handler.nextDeadline], ['192.0.2.2 0', undefined]);
});

test('a name that stops being held, or is removed, is answered then', async () => {
  const { ask, amend } = sleeping(pool(1));
  const unheld = ask();
  amend(tableOf({ web: [] }));
  assert.equal(await outcome(unheld), 'SOA 0');
  amend(asleep('web'));
  const removed = ask();
  amend({ ...tableOf({}), removed: ['web'] });
  assert.equal(decode(await removed).rcode, RCODE.NXDOMAIN);
});

test('other types are not held', async () => {
  const { ask, held } = sleeping(pool(1));
  for (const type of [TYPE.HTTPS, TYPE.ANY]) assert.equal(await outcome(ask({ type })), 'SOA 0');
  assert.deepEqual(held, []);
});

for (const [title, first, second, repeat] of [
  ['a stub that sends the same ID', { flags: FLAG.RD }, { flags: FLAG.RD }, true],
  ['a resolver that sends a new ID, in another case', {}, { id: 2, name: 'WeB' }, true],
  ['a second stub on the same address', { flags: FLAG.RD }, { flags: FLAG.RD, id: 2 }, false],
  ['another resolver', {}, { client: '127.0.0.2' }, false],
]) {
  test(`${title} is ${repeat ? 'a repeat' : 'a lookup of its own'}`, async () => {
    const { ask, handler, counts, held } = sleeping(pool(2));
    const replies = [ask(first), ask({ ...second, at: 900 })];
    assert.deepEqual([counts().web, held.length], repeat ? [1, 1] : [2, 2]);
    handler.expire(HOLD_MS);
    assert.deepEqual(await Promise.all(replies.map(outcome)), ['192.0.2.1 0', repeat ? '192.0.2.1 0' : WAITING]);
    handler.expire(2 * HOLD_MS);
    assert.equal(decode(await replies[1]).header.id, second.id ?? 1);
  });
}

test('a repeat just after the deadline is neither held again nor counted, but a later lookup is both', async () => {
  const { ask, handler, counts } = sleeping(pool(1));
  ask();
  handler.expire(HOLD_MS);
  assert.deepEqual(
    [await outcome(ask({ id: 2, at: HOLD_MS + LATE_RETRY_MS - 1 })), counts()],
    ['192.0.2.1 0', { web: 1 }],
  );
  assert.deepEqual([await outcome(ask({ id: 3, at: HOLD_MS + LATE_RETRY_MS })), counts()], [WAITING, { web: 1 }]);
});

test('just after a wake-up, only a resolver that had been repeating itself goes uncounted', () => {
  const { ask, amend, counts } = sleeping();
  const [patient, hasty] = ['127.0.0.1', '127.0.0.2'];
  for (const client of [patient, hasty, hasty]) ask({ client });
  amend(tableOf({ web: pool(1) }), 500);
  counts();
  const counted = (client, at) => ask({ client, at }) && counts().web === 1;
  assert.deepEqual(
    [counted(patient, 501), counted(hasty, 501), counted(hasty, 500 + LATE_RETRY_MS)],
    [true, false, true],
  );
});

test('a lookup just after a name has gone back to sleep wakes it', () => {
  const { ask, amend, held } = sleeping();
  for (const id of [1, 2]) ask({ id });
  amend(tableOf({ web: pool(1) }));
  amend(asleep('web'));
  ask({ id: 3 });
  assert.deepEqual(held, ['web', 'web']);
});

test('past the limit a query is answered at once, until there is room again', async () => {
  const { ask, handler, counts } = sleeping(pool(1));
  for (let copy = 0; copy < MAX_HELD; copy++) assert.ok(ask() instanceof Promise);
  for (const client of ['127.0.0.1', '127.0.0.2']) assert.equal(await outcome(ask({ client })), '192.0.2.1 0');
  assert.deepEqual(counts(), { web: 2 });
  handler.expire(HOLD_MS);
  assert.equal(await outcome(ask({ at: HOLD_MS, client: '127.0.0.3' })), WAITING);
});

test('over UDP, the address that a wake-up brings is the answer', async (t) => {
  const { server, ask } = await serve(t, asleep('web'));
  server.onHeld = (name) => server.setTable(tableOf({ [name]: pool(server.takeRecent()[name]) }));
  assert.deepEqual((await ask('web.edge.test')).addresses, pool(1));
});

test('over TCP, a held query lets others pass and is answered after the client has finished sending', async (t) => {
  const { server } = await serve(t, asleep('web', pool(1)));
  const socket = await connectTcp(t, server.port);
  socket.end(Buffer.concat([query('web.edge.test'), query('edge.test', TYPE.SOA, { id: 2 })].map(framed)));
  assert.equal((await nextReply(socket)).header.id, 2);
  assert.deepEqual((await nextReply(socket)).addresses, pool(1));
});

test('a server that closes answers what it holds', async (t) => {
  const { server, ask } = await serve(t, asleep('web', pool(1)));
  server.onHeld = () => server.close();
  assert.deepEqual((await ask('web.edge.test')).addresses, pool(1));
});
