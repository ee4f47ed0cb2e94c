import assert from 'node:assert/strict';
import { once } from 'node:events';
import { type TestContext, test } from 'node:test';
import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Responder } from '../../dns-lb/listeners.ts';
import { listenOnBoth, listenTcp, listenUdp, type TcpLimits } from '../../dns-lb/listeners.ts';
import { NameServer } from '../../dns-lb/name-server.ts';
import { DNS_DEFAULTS } from '../../dns-lb/settings.ts';
import { askTcp, closed, connectTcp, nextReply, pool, serve, tableOf } from './client.ts';
import { framed, query, TYPE } from './wire.ts';

const table = tableOf({ web: pool(1) });
const lookup = (id = 1): Buffer => query('web.edge.test', TYPE.A, { id });
const echo: Responder = (message) => message;

async function tcpPort(t: TestContext, limits: Partial<TcpLimits>, respond = echo): Promise<number> {
  const listener = await listenTcp('127.0.0.1', 0, respond, { idleMs: 60_000, connections: 8, ...limits });
  t.after(() => listener.close());
  return listener.port;
}

test('a second server on a port fails with the remedy, and the first keeps answering', async (t) => {
  const { server, settings, ask } = await serve(t, table);
  await assert.rejects(NameServer.listen({ ...settings, port: server.port }, table), {
    name: 'EdgetideError',
    kind: 'conflict',
    message: /already in use.*--dns-port, or in the balancer node/,
  });
  assert.deepEqual((await ask('web.edge.test')).addresses, pool(1));
});

test('a port taken on UDP alone is left free on TCP', async (t) => {
  const { server, settings } = await serve(t, table);
  await server.close();
  const holder = await listenUdp(settings.address, server.port, echo);
  await assert.rejects(NameServer.listen({ ...settings, port: server.port }, table), { kind: 'conflict' });
  await holder.close();
  await serve(t, table, { port: server.port });
});

// A thread costs a tenth of a second to start, so the many restarts are of the sockets alone.
for (const [what, restarts, listen] of [
  ['the sockets', 50, (port) => listenOnBoth(DNS_DEFAULTS.address, port, () => echo)],
  ['the whole server', 5, (port) => NameServer.listen({ ...DNS_DEFAULTS, port }, table)],
] as const) {
  test(`${restarts} restarts of ${what} with a TCP client connected always rebind`, async (t) => {
    let port = 0;
    for (let restart = 0; restart < restarts; restart++) {
      const server = await listen(port);
      port = server.port;
      const socket = await connectTcp(t, port);
      await askTcp(socket, lookup()).finally(() => server.close());
      await closed(socket);
    }
  });
}

test('pipelined queries are all answered, past scraps and after the client has finished sending', async (t) => {
  const { server, counts } = await serve(t, table);
  const socket = await connectTcp(t, server.port);
  const ids = Array.from({ length: 200 }, (_, id) => id);
  socket.end(Buffer.concat([Buffer.alloc(0), Buffer.from('hello'), ...ids.map(lookup)].map(framed)));
  for (const id of ids) assert.equal((await nextReply(socket)).header.id, id);
  assert.deepEqual(counts(), { web: 200 });
});

test('a query that arrives a byte at a time is answered', async (t) => {
  const socket = await connectTcp(t, (await serve(t, table)).server.port);
  for (const byte of framed(lookup())) {
    socket.write(Buffer.of(byte));
    await setImmediate();
  }
  assert.deepEqual((await nextReply(socket)).addresses, pool(1));
});

test('a client that resets its connection harms no other', async (t) => {
  const { server } = await serve(t, table);
  const rude = await connectTcp(t, server.port);
  rude.write(Buffer.concat(Array(500).fill(framed(lookup()))));
  await once(rude, 'readable');
  rude.resetAndDestroy();
  assert.deepEqual((await askTcp(await connectTcp(t, server.port), lookup())).addresses, pool(1));
});

test('a client that does not read is not served further', async (t) => {
  let served = 0;
  const port = await tcpPort(t, {}, () => {
    served += 1;
    return Buffer.alloc(60_000);
  });
  const socket = await connectTcp(t, port);
  socket.write(Buffer.concat(Array(2000).fill(framed(lookup()))));
  await once(socket, 'readable');
  for (let turn = 0; turn < 4000; turn++) await setImmediate();
  assert.ok(served < 1000, `${served} replies were queued`);
});

test('trickling bytes does not keep a connection open', async (t) => {
  const socket = (await connectTcp(t, await tcpPort(t, { idleMs: 50 }))).resume();
  for (let sent = 0; sent < 1000 && !socket.destroyed; sent++) {
    socket.write(Buffer.of(0xff));
    await setTimeout(5);
  }
  assert.ok(socket.destroyed);
});

test('at the connection limit the longest idle client makes room', async (t) => {
  const port = await tcpPort(t, { connections: 2 });
  const [busy, idle] = [await connectTcp(t, port), await connectTcp(t, port)];
  await askTcp(idle, lookup());
  await askTcp(busy, lookup());
  await askTcp(await connectTcp(t, port), lookup());
  await closed(idle);
  assert.equal((await askTcp(busy, lookup(2))).header.id, 2);
});
