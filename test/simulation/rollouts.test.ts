import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decisionFor } from '../../lib/optimizer/override.ts';
import { BUILDS, openStory } from './story.ts';

/** The service `web`, at rest with `count` instances. */
async function running(t, count, fields = {}, room = [12, 12], core = undefined) {
  const story = await openStory(t, { room });
  await story.apply('web', fields);
  await story.pin('web', count, core);
  await story.settled('web');
  await story.wait(1);
  const byBuild = (measure) => {
    const builds = [...Map.groupBy(story.ready('web'), ({ build }) => build)];
    return Object.fromEntries(
      builds.map(([build, own]) => [build, Math.round(own.reduce((sum, each) => sum + measure(each), 0))]),
    );
  };
  /** Each build's share of the clients in DNS, in percent. */
  const traffic = () => {
    const records = story.world.leader.dns.table.records.filter(({ name }) => name === 'web');
    const total = records.reduce((sum, { weight }) => sum + weight, 0);
    return byBuild(
      ({ address }) => (100 * (records.find((record) => record.address === address)?.weight ?? 0)) / total,
    );
  };
  const reaches = (share) =>
    story.until(`its share is ${share}`, () => story.status('web').rollout.share === share).then(() => story.wait(0.5));
  const started = () => story.world.trace.lines.filter((line) => line.includes('is pulling')).length;
  return { ...story, counts: () => byBuild(() => 1), traffic, reaches, started };
}

test('even one instance is swapped in steps, and stays until the last has stood', async (t) => {
  const web = await running(t, 1);
  await web.apply('web', { use: 'green', rollout: { steps: [5, 25] } });
  for (const green of [5, 25, 100]) {
    await web.reaches(green / 100);
    assert.deepEqual(web.traffic(), { blue: 100 - green, green });
  }
  await web.settled('web');
  assert.deepEqual([web.status('web').rollout.state, web.counts()], ['done', { green: 1 }]);
  assert.equal(web.world.leader.viewOf('web').entry.rollout.base, undefined);
});

test('a swap that has room for one more instance takes turns with the old ones', async (t) => {
  const web = await running(t, 6, {}, [4, 3]);
  await web.apply('web', { use: 'green' });
  await web.settled('web');
  assert.deepEqual([web.status('web').rollout.state, web.counts()], ['done', { green: 6 }]);
  assert.ok(web.world.trace.counts['removal judged in a rollout'] >= 5);
});

test('a scale-up during a step starts the old build too, which the traffic still needs', async (t) => {
  const web = await running(t, 2);
  await web.apply('web', { use: 'green', rollout: { stepTime: 600 } });
  await web.reaches(0.1);
  await web.pin('web', 10);
  await web.wait(5);
  assert.deepEqual(web.counts(), { blue: 9, green: 1 });
  assert.deepEqual(web.traffic(), { blue: 90, green: 10 });
});

test('with a list of builds, the hosts whose build is unchanged keep their instances', async (t) => {
  const listed = (image) => ({
    use: ['core', 'edge'],
    builds: { core: { ...BUILDS.blue, hosts: ['host-a'] }, edge: { runtime: 'docker', image } },
  });
  const web = await running(t, 4, listed('edge:1'), undefined, { host: 'host-a', count: 1 });
  const [{ id }] = web.ready('web').filter(({ host }) => host === 'host-a');
  const before = web.started();
  await web.apply('web', listed('edge:2'));
  await web.settled('web');
  assert.deepEqual(
    web.ready('web').flatMap((each) => (each.revision === 1 ? each.id : [])),
    [id],
  );
  assert.deepEqual([web.counts(), web.started() - before], [{ core: 1, edge: 3 }, 3]);
});

test('starts that fail together are one attempt, and the failure of their retry rolls back for good', async (t) => {
  const web = await running(t, 4);
  await web.apply('web', { use: 'green', env: { FLAW: 'never listens' }, startTimeout: 5, rollout: { steps: [100] } });
  await web.settled('web');
  const { state, reason } = web.status('web').rollout;
  assert.deepEqual([state, /did not start in 2 attempts/.test(reason)], ['rolled-back', true]);
  const started = web.started();
  assert.ok(started > 4 + 4, 'All four of the first attempt failed, and only then the retry.');
  await web.wait(100);
  assert.deepEqual(
    [web.counts(), web.started(), (await web.call('service', 'web')).use],
    [{ blue: 4 }, started, 'green'],
  );
});

test('a mix has its shares of the traffic whatever its counts', async (t) => {
  const web = await running(t, 3, { use: { blue: 80, green: 20 } });
  assert.deepEqual(web.counts(), { blue: 2, green: 1 });
  assert.deepEqual(web.traffic(), { blue: 80, green: 20 });
});

test('decisions may change the builds: weights follow capacity, and old builds drain only as the new can stand in', async (t) => {
  const web = await running(t, 2, { use: 'green', builds: { ...BUILDS, blue: { ...BUILDS.blue, capacity: 60 } } });
  const { fleet } = web.world.leader;
  await web.call('resume', 'web');
  const capacityOf = (some) =>
    some.reduce((sum, { build, count = 1 }) => sum + count * (build === 'blue' ? 60 : 20), 0);
  const decide = async (...builds) => {
    const count = builds.reduce((sum, share) => sum + share.count, 0);
    const floor = Math.min(capacityOf(web.ready('web')), capacityOf(builds));
    const decision = decisionFor(count, 'A test asks.', fleet.scalingInput('web'), web.world.clock.now());
    fleet.setTarget({ ...decision, builds });
    await web.until('it runs those builds', () => {
      assert.ok(capacityOf(web.ready('web')) >= floor);
      const { instances } = web.status('web');
      return (
        instances.length === count && web.ready('web').length === count && capacityOf(instances) === capacityOf(builds)
      );
    });
  };
  await decide({ build: 'blue', count: 1, host: 'host-b' }, { build: 'green', count: 2 });
  await web.wait(1);
  assert.deepEqual(web.traffic(), { blue: 60, green: 40 });
  assert.equal(web.ready('web').find(({ build }) => build === 'blue').host, 'host-b');
  await decide({ build: 'green', count: 5 });
  await decide({ build: 'blue', count: 2 });
});

test('sizing counts on the weaker side of a rollout until it is done', async (t) => {
  const builds = { ...BUILDS, green: { ...BUILDS.green, capacity: 50 } };
  const web = await running(t, 5, { builds });
  const sizedBy = () => web.world.leader.fleet.scalingInput('web').service.use ?? 'blue';
  await web.apply('web', { builds, use: 'green' });
  assert.equal(sizedBy(), 'blue');
  await web.settled('web');
  assert.equal(sizedBy(), 'green');
});
