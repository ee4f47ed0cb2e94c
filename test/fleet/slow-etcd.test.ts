import assert from 'node:assert/strict';
import { test } from 'node:test';
import { EtcdKeyCodec } from '../../fleet/ha/replica/key-codec.ts';
import { Replicator } from '../../fleet/ha/replica/replicator.ts';
import { GuardedWriter } from '../../fleet/ha/replica/writer.ts';
import { State } from '../../fleet/state/state.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { scratchDir } from '../support/scratch.ts';

test('a write that etcd applies after its command gave up is adopted, and no other is taken meanwhile', async (t) => {
  const clock = new VirtualClock();
  const state = new State(scratchDir(), { clock });
  t.after(() => state.store.close());
  const answer = Promise.withResolvers();
  const client = { get: async () => undefined, transact: t.mock.fn(() => answer.promise) };
  const term = { epoch: 1, guard: { key: 'leader', value: 'me' }, signal: new AbortController().signal };
  const writer = new GuardedWriter(client, state, term, undefined);
  const replicator = new Replicator({ writer, codec: new EtcdKeyCodec(), onFailure: assert.ifError });
  state.store.mirror = { queue: (change) => replicator.queue(change), asLeader: () => replicator };
  const { registries } = state.catalogue;
  const put = (name) => registries.put(name, { plainHttp: true });

  await Promise.all([
    assert.rejects(put('late.test'), /did not say whether it stored/),
    assert.rejects(put('behind.test'), /yet to answer an earlier write. Nothing was changed/),
    clock.run(11_000),
  ]);
  await assert.rejects(put('meanwhile.test'), /yet to answer an earlier write/);
  assert.equal(registries.size, 0);

  answer.resolve({ succeeded: true, entries: [] });
  await clock.run(1);
  await put('after.test');
  assert.deepEqual([[...registries.keys()], client.transact.mock.callCount()], [['late.test', 'after.test'], 2]);
});
