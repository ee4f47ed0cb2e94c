import assert from 'node:assert/strict';
import { test } from 'node:test';
import { OLD_VALUES_KEPT_MS } from '../../fleet/ha/replica/compaction.ts';
import { MARKER } from '../../fleet/ha/replica/layout.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import { clientFor, joinFleet } from './harness/replicas.ts';

/** Has the leader tidy twice, more than an hour apart, and returns whether a revision from before is gone. */
async function compacts({ replica, client }) {
  const { revision } = await client.range(MARKER);
  await replica.asLeader().tidy(Date.now() + 2 * OLD_VALUES_KEPT_MS);
  await replica.asLeader().tidy(Date.now() + 4 * OLD_VALUES_KEPT_MS);
  return !(await client.hasRevision(revision));
}

async function leaderOn(t, etcd, options = {}) {
  const leader = await joinFleet(t, etcd, 'one', options);
  t.after(() => etcd.stop());
  await leader.becomes('leader');
  return leader;
}

test('the leader compacts only while etcd holds nobody else’s keys, and warns before the quota', async (t) => {
  const etcd = await startEtcd({ flags: ['--quota-backend-bytes=4000000'] });
  const one = await leaderOn(t, etcd);
  // The second is another fleet's, whose prefix lies inside this one's.
  for (const key of ['/registry/pods/a', `/${t.name}/inner/store/head`, '~']) {
    await etcd.ctl('put', key, 'theirs');
    assert.equal(await compacts(one), false, key);
    await etcd.ctl('del', key);
  }
  assert.equal(await compacts(one), true);
  assert.deepEqual(one.replica.warnings, []);

  const warning = await until('it warns', async () => {
    await one.client.transact({ operations: [{ put: 'theirs', value: 'x'.repeat(200_000) }] });
    await one.replica.asLeader().tidy(Date.now());
    return one.replica.warnings[0];
  });
  assert.match(warning, /used [789]\d% of its quota of 4 MiB.*not this fleet’s.*--auto-compaction-retention/);
  assert.doesNotMatch(await etcd.ctl('alarm', 'list'), /NOSPACE/);
});

test('a user who sees only its own prefix compacts nothing, and says when clear values are left', async (t) => {
  const etcd = await startEtcd({ flags: ['--bcrypt-cost=4'] });
  await clientFor(t, etcd).transact({ operations: [{ put: MARKER, value: '{"layout":1,"fleet":"f"}' }] });
  for (const command of [
    ['user', 'add', 'root:root'],
    ['user', 'grant-role', 'root', 'root'],
    ['user', 'add', 'edgetide:password'],
    ['role', 'add', 'edgetide'],
    ['role', 'grant-permission', 'edgetide', '--prefix', 'readwrite', `/${t.name}/`],
    ['user', 'grant-role', 'edgetide', 'edgetide'],
    ['auth', 'enable'],
  ]) {
    await etcd.ctl(...command);
  }
  const one = await leaderOn(t, etcd, { access: { login: { user: 'edgetide', password: 'password' } } });
  assert.equal(await compacts(one), false);
  assert.deepEqual(one.replica.warnings, []);

  await one.replica.seal();
  const [, revision] = /still holds the fleet’s secrets.*cannot see.*`etcdctl compact (\d+)`/.exec(
    one.replica.warnings,
  );
  await etcd.ctl('--user=root:root', 'compact', revision);
  await one.replica.asLeader().tidy(Date.now());
  assert.deepEqual([one.replica.warnings, one.faults], [[], []]);
});
