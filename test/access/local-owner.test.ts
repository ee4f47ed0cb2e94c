import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { tableName } from '../../agent/system/sockets.ts';
import { clientUid, LocalOwner } from '../../cli/auth/local-owner.ts';
import { scratchDir } from '../support/scratch.ts';

const [client, server] = [tableName('127.0.0.1', 40_000), tableName('127.0.0.1', 1880)];
const connection = { client, server, inode: 77 };
const row = (local, remote, uid, inode, state = '01') =>
  `  12: ${local} ${remote} ${state} 00000000:00000000 00:00000000 00000000 ${String(uid).padStart(5)}        0 ${inode} 1 0000000063a87098 20 4 30 10 -1\n`;
const ours = row(server, client, 1000, 77);

test('the client’s account is that of the socket with its two ends, among any others', () => {
  const port = fc.integer({ min: 1, max: 65_535 }).filter((number) => number !== 40_000);
  const others = fc.array(port.map((number) => row(tableName('127.0.0.1', number), server, 0, 5)));
  const property = fc.property(others, others, fc.integer({ min: 0, max: 2 ** 31 }), (before, after, uid) => {
    const tables = [...before, row(client, server, uid, 78), ours, ...after].join('');
    assert.equal(clientUid(tables, connection), uid === 65_534 ? undefined : uid);
    assert.equal(clientUid([...before, ours, ...after].join(''), connection), undefined);
  });
  fc.assert(property, { seed: 15 });
});

for (const [title, tables] of [
  ['a closed socket, which is listed as root’s', ours + row(client, server, 0, 0, '05')],
  ['a later connection with the same ends', row(server, client, 1000, 99) + row(client, server, 0, 78)],
  ['an account that the user namespace does not map', ours + row(client, server, 65_534, 78)],
  ['an IPv6 address that only ends like the client’s', ours + row(`${'0'.repeat(24)}${client}`, server, 0, 78)],
  ['a system without the tables', ''],
]) {
  test(`${title} is nobody’s`, () => assert.equal(clientUid(tables, connection), undefined));
}

async function accepted(t, address, asked, count = 1) {
  const listener = createServer({ allowHalfOpen: true }).listen(0, address);
  t.after(() => listener.close());
  await once(listener, 'listening');
  const pairs = [];
  while (pairs.length < count) {
    const client = connect(listener.address().port, asked);
    const [socket] = await once(listener, 'connection');
    t.after(() => [client, socket].map((end) => end.destroy()));
    pairs.push({ client, socket });
  }
  return pairs;
}

test('this account’s connections are known by the real kernel, whichever end is IPv6', async (t) => {
  const owner = new LocalOwner(scratchDir());
  for (const [address, asked] of [
    ['127.0.0.1', '127.0.0.1'],
    ['::1', '::1'],
    ['127.0.0.1', '::ffff:127.0.0.1'],
    ['::ffff:127.0.0.1', '127.0.0.1'],
  ]) {
    const pairs = await accepted(t, address, asked, 20);
    assert.deepEqual(await Promise.all(pairs.map(({ socket }) => owner.isOwner(socket))), Array(20).fill(true), asked);
  }
});

test('a client that has closed is nobody’s, and one that has only finished sending is known', async (t) => {
  const [closed, finished] = await accepted(t, '127.0.0.1', '127.0.0.1', 2);
  closed.client.destroy();
  finished.client.end();
  await Promise.all([closed, finished].map(({ socket }) => once(socket.resume(), 'end')));
  const owner = new LocalOwner(scratchDir());
  assert.deepEqual([await owner.isOwner(closed.socket), await owner.isOwner(finished.socket)], [false, true]);
});
