import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { EtcdClient, MOST_BYTES, MOST_OPERATIONS } from '../../fleet/ha/etcd/client.ts';
import { startEtcd } from './harness/etcd.ts';

const etcd = await startEtcd({ size: 3 });
after(() => etcd.stop());

let made = 0;
function clientFor(t, endpoints = etcd.endpoints, prefix = `/test-${made++}/`) {
  const client = new EtcdClient({ endpoints, prefix });
  t.after(() => client.close());
  return client;
}
const put = (client, key, value = '', lease = undefined) =>
  client.transact({ operations: [{ put: key, value, lease }] });
const faultOf = (call) =>
  call.then(
    () => 'none',
    (error) => error.fault,
  );

test('a range gives all pages, and nothing of a neighbouring prefix', async (t) => {
  const client = clientFor(t);
  const keys = Array.from({ length: 4 * MOST_OPERATIONS }, (_, i) => `é/${String(i).padStart(3, '0')}`);
  for (let i = 0; i < keys.length; i += MOST_OPERATIONS) {
    await client.transact({ operations: keys.slice(i, i + MOST_OPERATIONS).map((key) => ({ put: key, value: key })) });
  }
  const { revision } = await put(client, 'é0');
  const found = await client.range('é/');
  assert.equal(found.revision, revision);
  assert.deepEqual(
    found.entries.map(({ key, value }) => [key, value]),
    keys.map((key) => [key, key]),
  );
  assert.equal((await client.get('é0')).value, '');
  assert.equal(await clientFor(t).get('é0'), undefined);
});

test('a transaction is applied only while its guards hold', async (t) => {
  const client = clientFor(t);
  const attempt = (guard, value) =>
    client.transact({ guards: [{ key: 'k', ...guard }], operations: [{ put: 'k', value }], otherwise: [{ get: 'k' }] });
  const { succeeded, revision } = await attempt({ createRevision: 0 }, 'one');
  assert.ok(succeeded);
  for (const guard of [{ createRevision: 0 }, { modRevision: 0 }, { modRevision: revision - 1 }, { value: 'other' }]) {
    const refused = await attempt(guard, 'two');
    assert.deepEqual([refused.succeeded, refused.entries[0].value], [false, 'one']);
  }
  for (const guard of [{ modRevision: revision }, { createRevision: revision }, { value: 'two' }]) {
    assert.ok((await attempt(guard, 'two')).succeeded);
  }
});

test('the stated limits are ones that etcd takes, and more is refused', async (t) => {
  const client = clientFor(t);
  const spread = (count, bytes) => ({
    operations: Array.from({ length: count }, (_, i) => ({ put: `k${i}`, value: 'x'.repeat(bytes / count - 15) })),
  });
  await client.transact(spread(MOST_OPERATIONS, MOST_BYTES));
  for (const key of ['a', 'b', 'c']) await put(client, key, 'x'.repeat(MOST_BYTES - 20));
  assert.equal((await client.range('')).entries.length, MOST_OPERATIONS + 3);
  assert.equal(await faultOf(client.transact(spread(MOST_OPERATIONS + 1, 10_000))), 'too-large');
  assert.equal(await faultOf(client.transact(spread(1, MOST_BYTES + 100))), 'too-large');
});

test('a revoked lease takes its keys with it, and cannot be renewed', async (t) => {
  const client = clientFor(t);
  const { id, seconds } = await client.grant(60);
  await put(client, 'k', 'v', id);
  assert.deepEqual([seconds, await client.keepAlive(id), (await client.get('k')).lease], [60, 60, id]);
  await client.revoke(id);
  await client.revoke(id);
  assert.deepEqual([await client.keepAlive(id), await client.get('k')], [0, undefined]);
  assert.equal(await faultOf(put(client, 'k', 'v', id)), 'no-lease');
});

test('a watch follows changes, and says when those that it wants are gone', async (t) => {
  const client = clientFor(t);
  const { revision } = await put(client, 'w/a', '1');
  const stop = new AbortController();
  const watch = client.watch('w/', revision, stop.signal);
  const second = await client.transact({ operations: [{ put: 'w/b', value: '2' }, { delete: 'w/a' }] });
  const { value } = await watch.next();
  assert.equal(value.revision, second.revision);
  assert.deepEqual(
    value.changes.map(({ key, value, deleted }) => [key, value, deleted]),
    [
      ['w/b', '2', false],
      ['w/a', '', true],
    ],
  );
  const waiting = watch.next();
  stop.abort();
  assert.ok((await waiting).done);

  await etcd.ctl('compact', '--physical', String((await put(client, 'other')).revision));
  for (const from of [revision, revision + 1e6]) {
    assert.deepEqual(await Array.fromAsync(client.watch('w/', from, t.signal)), [{ type: 'compacted' }]);
  }
});

test('a hung member is left, with its watches, and a write that it holds is not sent again', async (t) => {
  const leader = await etcd.leader();
  const hung = etcd.members.find((member) => member !== leader);
  const [reader, writer] = [0, 1].map(() => clientFor(t, [hung.url, leader.url], '/hung/'));
  const { revision } = await put(writer, 'k');
  const watch = reader.watch('', revision - 1, t.signal);
  await watch.next();
  t.after(() => hung.thaw());
  await hung.freeze();
  const ended = faultOf(watch.next());
  assert.ok(await reader.get('k'));
  assert.equal(await ended, 'unreachable');

  const held = writer.transact({ operations: [{ put: 'held', value: '' }] }, { limitMs: 600 });
  await assert.rejects(held, { fault: 'unreachable', uncertain: true });
  assert.equal(await reader.get('held'), undefined);
  assert.ok((await put(writer, 'next')).succeeded);
});

test('a dead member is passed over; then lost quorum is told from no etcd at all', async (t) => {
  const leader = await etcd.leader();
  const [first, last] = etcd.members.filter((member) => member !== leader);
  const client = clientFor(t, [first.url, last.url, leader.url]);
  await first.kill();
  const { revision } = await put(client, 'k');
  const watch = client.watch('', revision - 1, t.signal);
  await watch.next();

  await leader.kill();
  // The last member takes this while it still believes in its leader, and would hold it for seven seconds.
  assert.equal(await faultOf(client.get('k')), 'no-quorum');
  await assert.rejects(put(client, 'k'), { fault: 'no-quorum', uncertain: false, message: /more than half/ });
  assert.equal(await faultOf(client.keepAlive('1')), 'no-quorum');
  await assert.rejects(watch.next(), { name: 'EdgetideError' });

  await last.kill();
  await assert.rejects(put(client, 'k'), { fault: 'unreachable', uncertain: false, message: /ECONNREFUSED.*ECONN/ });
});
