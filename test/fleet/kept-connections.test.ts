import assert from 'node:assert/strict';
import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { localAgent } from '../support/bench.ts';

/** A stand-in for an agent. `sockets` has the connection of each request. */
async function serve(t, answer = (_request, response) => response.end('{}')) {
  const sockets = [];
  const server = createServer((request, response) => {
    sockets.push(request.socket);
    answer(request, response, sockets.length);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  return { sockets, client: new AgentClient({ url: `http://127.0.0.1:${server.address().port}`, token: 't' }) };
}

test('calls to an agent on TLS share one pinned connection', async (t) => {
  const agent = await localAgent({ address: '0.0.0.0' });
  t.after(() => agent.close());
  const sockets = new Set();
  const note = ({ socket }) => sockets.add(socket);
  subscribe('http.server.request.start', note);
  t.after(() => unsubscribe('http.server.request.start', note));
  const client = new AgentClient({ ...agent, url: agent.url.replace('0.0.0.0', '127.0.0.1') });
  for (let calls = 0; calls < 3; calls++) await client.state();
  assert.equal(sockets.size, 1);
  client.close();
  await once([...sockets][0], 'close');
});

test('a call whose kept connection is closed under it is sent again on a new one', async (t) => {
  const { client, sockets } = await serve(t, ({ socket }, response, nth) =>
    nth === 2 ? socket.destroy() : response.end('{}'),
  );
  await client.call('reportNow');
  await client.call('reportNow');
  assert.deepEqual(
    sockets.map((socket) => sockets.indexOf(socket)),
    [0, 0, 2],
  );
});

test('a new connection that is closed is a failure, and is not tried again', async (t) => {
  const { client, sockets } = await serve(t, ({ socket }) => socket.destroy());
  await assert.rejects(client.call('reportNow'), /No agent answers/);
  assert.equal(sockets.length, 1);
});

test('kept connections go when the event stream ends', async (t) => {
  const { client, sockets } = await serve(t, ({ url }, response) => response.end(url.endsWith('events') ? '' : '{}'));
  await client.call('reportNow');
  const closed = once(sockets[0], 'close');
  await Array.fromAsync(client.events(t.signal));
  await client.call('reportNow');
  assert.notEqual(sockets[2], sockets[0]);
  await closed;
});
