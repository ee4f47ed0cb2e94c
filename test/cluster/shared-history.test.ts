import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import { DEMAND } from '../../fleet/ha/replica/layout.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';
import { startEtcd } from './harness/etcd.ts';
import { joinFleet } from './harness/replicas.ts';

const etcd = await startEtcd({ size: 1 });
after(() => etcd.stop());

const [HOUR, DAY] = [3_600_000, 86_400_000];
const WEB = { service: 'web', site: 'default' };
const demandAt = ({ fleet }) => fleet.store.history.samples(WEB, 100).flatMap(({ demand }) => demand ?? []);
const seed = ({ fleet }, age, demand) =>
  fleet.seed('web', { start: intervalStart(Date.now() - age, 3600), interval: 3600, demand });

async function leader(t) {
  const one = await joinFleet(t, etcd, 'one');
  await one.becomes('leader');
  await one.fleet.apply(guestService());
  return one;
}

test('a new seed replaces the last on a standby that had it, and on one that joins later', async (t) => {
  const one = await leader(t);
  const two = await joinFleet(t, etcd, 'two');
  await seed(one, 10 * HOUR, [999, 999, 999]);
  await until('the standby has the wrong seed', () => demandAt(two).length === 3);
  await seed(one, 20 * HOUR, [1, 2]);
  const three = await joinFleet(t, etcd, 'three');
  const pages = await one.client.keys(`${DEMAND}seed/`);
  for (const standby of [two, three]) {
    await until('it has copied every page', () => pages.every((key) => standby.fleet.store.replica.get(key)));
    assert.deepEqual(demandAt(standby), [1, 2]);
  }
});

test('a standby that was given no retention takes over with its leader’s', async (t) => {
  const one = await leader(t);
  one.fleet.retention.days = 90;
  await seed(one, 80 * DAY, [1, 2]);
  await one.replica.asLeader().tidy(Date.now());
  const two = await joinFleet(t, etcd, 'two');
  await until('the standby has the history', () => demandAt(two).length === 2);
  await one.stop();
  await two.becomes('leader');
  await two.replica.asLeader().tidy(Date.now());
  assert.equal((await two.client.keys(`${DEMAND}seed/`)).length, 1);
});

test('a leader whose clock is 40 days ahead deletes no demand from etcd', async (t) => {
  const one = await leader(t);
  await seed(one, 10 * HOUR, [1, 2]);
  await one.stop();
  t.mock.timers.enable({ apis: ['Date'], now: Date.now() + 40 * DAY });
  const two = await joinFleet(t, etcd, 'two');
  await two.becomes('leader');
  await two.replica.asLeader().tidy(Date.now());
  assert.equal((await two.client.keys(`${DEMAND}seed/`)).length, 1);
});
