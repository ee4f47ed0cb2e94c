import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { EtcdClient } from '../../fleet/ha/etcd/client.ts';
import { EtcdElection } from '../../fleet/ha/etcd/election.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';

const etcd = await startEtcd({ size: 3 });
after(() => etcd.stop());

async function stand(t, name, own = {}) {
  const client = new EtcdClient({ endpoints: etcd.endpoints, prefix: `/${t.name}/` });
  const terms = [];
  const election = new EtcdElection(client, {
    self: () => ({ name, url: `http://${name}.test`, token: `token of ${name}` }),
    leaseSeconds: 4,
    highestEpoch: 0,
    prepare: async (term) => void terms.push(term),
    ...own,
  });
  t.after(() => election.close().then(() => client.close()));
  await election.start();
  const write = async ({ guard }) => (await client.transact({ guards: [guard], operations: [] })).succeeded;
  return { election, terms, write };
}
const becomes = (role, { election }) => until(role, () => election.status.role === role, 30_000);
const says = (problem, { election }) => until(`${problem}`, () => problem.test(election.status.problem), 30_000);

test('a leader that resigns is followed long before its lease would run out, and can write no more', async (t) => {
  const a = await stand(t, 'a', { leaseSeconds: 600 });
  const b = await stand(t, 'b', { leaseSeconds: 600 });
  assert.equal(a.election.epoch, 1);
  assert.deepEqual(b.election.leader, { name: 'a', url: 'http://a.test', token: 'token of a' });
  assert.deepEqual(
    b.election.status.orchestrators.map(({ name }) => name),
    ['a', 'b'],
  );
  assert.ok(await a.write(a.terms[0]));
  await a.election.close();
  await becomes('leader', b);
  assert.deepEqual([a.election.epoch, a.terms[0].signal.aborted, b.election.epoch], [undefined, true, 2]);
  assert.deepEqual([await a.write(a.terms[0]), await b.write(b.terms[0])], [false, true]);
});

test('one that cannot prepare never leads, says why, and leaves the key to another', async (t) => {
  const a = await stand(t, 'a', { prepare: () => Promise.reject(new Error('The disk is full.')) });
  await says(/disk is full/, a);
  await becomes('leader', await stand(t, 'b'));
  await becomes('standby', a);
  assert.equal(a.election.status.problem, undefined);
});

test('a second of one name stays out until the first has gone', async (t) => {
  const [first, second] = [await stand(t, 'a'), await stand(t, 'a')];
  assert.match(second.election.failure.message, /named a is in etcd already, at http:\/\/a.test.*--name/);
  assert.equal(second.election.status.role, 'stalled');
  await first.election.close();
  await becomes('leader', second);
});

test('a leader rises above an epoch that a standby remembers and etcd has lost', async (t) => {
  const a = await stand(t, 'a');
  await stand(t, 'b', { highestEpoch: 41 });
  await until('the epoch has risen', () => a.election.epoch > 41, 30_000);
});

test('without a quorum nobody leads and both say why; with it back, one leads again', async (t) => {
  const both = [await stand(t, 'a'), await stand(t, 'b')];
  const [one, two, three] = etcd.members;
  await Promise.all([one.kill(), two.kill()]);
  for (const each of both) await says(/no quorum.*more than half/, each);
  await until('its term has ended', () => both[0].terms[0].signal.aborted);
  await three.kill();
  for (const each of both) await says(/No etcd answers at.*Check that etcd runs/, each);
  await Promise.all(etcd.members.map((member) => member.start()));
  const roles = () => both.map(({ election }) => election.status.role).sort();
  await until('one leads', () => roles().join() === 'leader,standby', 30_000);
  assert.ok(both.some(({ election }) => election.epoch > 1));
  assert.equal(await both[0].write(both[0].terms[0]), false);
});
