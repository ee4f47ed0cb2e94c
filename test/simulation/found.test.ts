import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decisionFor } from '../../lib/optimizer/override.ts';
import { BUILDS, openStory } from './story.ts';

// Each of these is a fault that a seed found, told in as few steps as show it.

const STATEFUL = { volumes: ['data:/data'], rollout: { stepTime: 1 } };

test('a stateful service keeps its room on a full host while it is stopped for a new release', async (t) => {
  const story = await openStory(t, { room: [2] });
  await story.apply('db', STATEFUL);
  await story.settled('db');
  await story.apply('web', { replicas: { min: 2 } });
  await story.apply('db', { ...STATEFUL, env: { FLAW: 'exits at once' } });
  await story.settled('db');
  assert.deepEqual([story.status('db').rollout.state, story.ready('web').length], ['rolled-back', 1]);
});

test('a site keeps the capacity that another still lacks, whatever builds give it', async (t) => {
  const story = await openStory(t, { room: [9, 9], hasSites: true });
  const builds = { ...BUILDS, green: { ...BUILDS.green, capacity: 40 } };
  await story.call('setSite', 'north', { networks: ['192.0.2.0/24'] });
  await story.call('moveHost', 'host-b', 'north');
  await story.apply('web', { builds, use: 'green', replicas: { max: 4 } });
  await story.call('scale', 'web', 4, 'default');
  await story.settled('web');
  await story.apply('web', { builds, use: 'blue', replicas: { max: 4 }, rollout: { steps: [10], stepTime: 600 } });
  await story.until('the first step is taken', () => story.status('web').rollout.share > 0);
  const before = story.world.trace.counts['removal judged in a rollout'] ?? 0;
  await Promise.all([
    story.call('scale', 'web', 0, 'default'),
    story.world.leader.fleet.client().scale('web', 4, 'north'),
  ]);
  await story.until('default is empty', () => story.status('web').instances.every(({ site }) => site === 'north'));
  assert.ok(story.world.trace.counts['removal judged in a rollout'] >= before + 4);
});

test('a rollback to a release that stops first keeps nothing warm, which would count as an instance', async (t) => {
  const story = await openStory(t, { room: [9] });
  await story.apply('web', { rollout: { order: 'stop-first' } });
  await story.settled('web');
  await story.call('scale', 'web', 2);
  await story.settled('web');
  await story.apply('web', { env: { FLAW: 'exits at once' }, replicas: { warm: 1 } });
  await story.until('it is rolled back', () => story.status('web').rollout.state === 'rolled-back');
  for (const count of [1, 2]) {
    await story.call('scale', 'web', count);
    await story.wait(10);
    assert.deepEqual(
      story.status('web').instances.map(({ state }) => state),
      Array(count).fill('ready'),
    );
  }
});

test('a rollout away from a mix ends, with room for just one more instance', async (t) => {
  const story = await openStory(t, { room: [3] });
  await story.apply('web', { use: { blue: 70, green: 30 }, replicas: { min: 2 } });
  await story.settled('web');
  await story.apply('web', { env: { VERSION: '2' }, replicas: { min: 2 } });
  await story.settled('web');
  assert.equal(story.status('web').rollout.state, 'done');
});

test('a new leader keeps every build of a mix that the last one started but could not store', async (t) => {
  const story = await openStory(t, { room: [9], hasEtcd: true });
  const { world } = story;
  await story.apply('web', { use: { blue: 70, green: 30 } });
  await story.settled('web');
  const first = world.leader;
  world.network.cuts.add(`${first.name} etcd`);
  first.fleet.setTarget(decisionFor(3, 'A test asks.', first.fleet.scalingInput('web'), world.clock.now()));
  await story.until('the other leads', () => world.leader && world.leader !== first);
  await story.wait(5);
  assert.equal(story.ready('web').length, 3);
});

test('full sites in a rollout do not wake and pause a warm instance over and over', async (t) => {
  const story = await openStory(t, { room: [3, 1], hasSites: true });
  await story.call('setSite', 'north', { networks: ['192.0.2.0/24'] });
  await story.call('moveHost', 'host-b', 'north');
  await story.apply('web', { replicas: { warm: 1 } });
  await story.call('scale', 'web', 3, 'north');
  await story.wait(5);
  await story.apply('web', { use: 'green', replicas: { warm: 1 }, rollout: { stepTime: 1 } });
  await story.wait(25);
  const commands = story.world.trace.lines.filter((line) => line.includes(' tells '));
  assert.ok(commands.length < 30, `It sent ${commands.length} commands.`);
  assert.ok(story.ready('web').length >= 3);
});

test('stateful services that wait for hosts together are not all given the same room', async (t) => {
  const story = await openStory(t, { room: [1, 1] });
  const hosts = ['host-a', 'host-b'];
  const client = story.world.leader.fleet.client();
  for (const host of hosts) await story.call('drainHost', host, true);
  for (const name of ['db', 'queue']) await story.apply(name, { volumes: [`${name}:/data`] });
  await Promise.all(hosts.map((host) => client.drainHost(host, false)));
  for (const name of ['db', 'queue']) await story.settled(name);
});

test('a stateful service that found no host takes the room that another service frees', async (t) => {
  const story = await openStory(t, { room: [1] });
  await story.apply('web');
  await story.settled('web');
  await story.apply('db', STATEFUL);
  await story.wait(1);
  assert.match(story.status('db').problem, /full/);
  await story.call('deleteService', 'web');
  await story.settled('db');
});

test('the room that was kept for a stopped stateful service is used once that is deleted', async (t) => {
  const story = await openStory(t, { room: [1] });
  await story.apply('db', { ...STATEFUL, replicas: { min: 0 } });
  await story.wait(1);
  await story.apply('web');
  await story.wait(1);
  assert.match(story.status('web').problem, /full/);
  await story.call('deleteService', 'db');
  await story.settled('web');
});

test('a held service is outgrown by the demand of any site', async (t) => {
  const story = await openStory(t, { room: [1], hasSites: true });
  await story.call('setSite', 'north', { networks: ['192.0.2.0/24'] });
  await story.apply('web', { replicas: { min: 0 } });
  await story.pin('web', 0);
  await story.wait(5);
  story.world.leader.dns.lookUp('web', 'north', 10);
  await story.until('it is outgrown', () => story.status('web').outgrown);
});

test('a swap that waits for the registry does not undo a command that came meanwhile', async (t) => {
  const story = await openStory(t, { room: [9] });
  await story.apply('web', {});
  await story.settled('web');
  await story.apply('web', { use: 'green', env: { FLAW: 'exits at once' } });
  await story.settled('web');
  const refusal = assert.rejects(story.world.leader.fleet.client().swap('web', 'green'), /There is no service/);
  await story.call('deleteService', 'web');
  await story.wait(1);
  await refusal;
  assert.deepEqual(await story.call('services'), { services: [] });
});

test('an orchestrator that dies twice in quick succession does not take its own last run for a rival', async (t) => {
  const story = await openStory(t, { room: [1] });
  const [orchestrator] = story.world.orchestrators;
  await story.wait(1);
  for (let run = 0; run < 2; run++) {
    // The agent is never told that the connection has closed, as after a power cut.
    orchestrator.process.connections.clear();
    orchestrator.kill();
    orchestrator.start();
    await story.wait(0.5);
  }
  await story.wait(10);
  assert.equal(orchestrator.fleet.leadership.problem, undefined);
  assert.equal(orchestrator.status().hosts[0].state, 'up');
});

test('a mix of unequal builds is replaced, with room for just one more instance', async (t) => {
  const story = await openStory(t, { room: [4] });
  const builds = { ...BUILDS, green: { ...BUILDS.green, capacity: 40 } };
  const mix = { builds, use: { blue: 70, green: 30 }, replicas: { min: 3 } };
  await story.apply('web', mix);
  await story.settled('web');
  await story.apply('web', { ...mix, env: { VERSION: '2' } });
  await story.settled('web');
  assert.equal(story.status('web').rollout.state, 'done');
});

/** A story in which host-a is at the site default, and host-b at north. */
async function openWithSites(t, room) {
  const story = await openStory(t, { room, hasSites: true });
  await story.call('setSite', 'north', { networks: ['192.0.2.0/24'] });
  await story.call('moveHost', 'host-b', 'north');
  return story;
}

const startsIn = ({ world }) => world.trace.lines.filter((line) => line.includes(' ready (version 1,')).length;

test('a full site does not start and remove an instance for ever', async (t) => {
  const story = await openWithSites(t, [3, 4]);
  await story.apply('web');
  await story.call('scale', 'web', 3, 'default');
  await story.call('scale', 'web', 2, 'north');
  await story.settled('web');
  await story.apply('web', { env: { LISTEN_AFTER_MS: '4000' }, rollout: { stepTime: 1 } });
  await story.settled('web');
  assert.equal(story.status('web').rollout.state, 'done');
  assert.ok(startsIn(story) <= 15, `It started ${startsIn(story)} instances.`);
});

for (const [what, room, counts] of [
  ['clients at both', [2, 2], { default: 2, north: 1 }],
  ['clients at one', [3, 2], { default: 0, north: 4 }],
  ['only a minimum', [3, 3], {}],
]) {
  test(`a rollout ends with room for just one more instance over two sites, with ${what}`, async (t) => {
    const story = await openWithSites(t, room);
    const fields = { replicas: { min: room[0] + room[1] - 1 }, rollout: { stepTime: 1 } };
    await story.apply('web', fields);
    for (const [site, count] of Object.entries(counts)) await story.call('scale', 'web', count, site);
    await story.wait(10);
    await story.apply('web', { ...fields, env: { VERSION: '2' } });
    await story.settled('web');
    assert.equal(story.status('web').rollout.state, 'done');
  });
}

test('a failed instance that is kept for its log does not stop a full site from making room for a build', async (t) => {
  const story = await openWithSites(t, [2, 9]);
  const { runtime } = story.world.hosts[0];
  await story.apply('web', { use: { blue: 70, green: 30 } });
  await story.call('scale', 'web', 2, 'default');
  await story.settled('web');
  // With north drained, the site is to run more than it can, and fills the failed one's place with the first build.
  await story.call('drainHost', 'host-b', true);
  await story.call('scale', 'web', 3, 'default');
  runtime.kill(runtime.containers.get(story.ready('web').find(({ build }) => build === 'green').id));
  await story.wait(5);
  const kinds = () => story.status('web').instances.map(({ build, state }) => `${build} ${state}`);
  assert.deepEqual(kinds().sort(), ['blue ready', 'blue ready', 'green failed']);
  await story.call('drainHost', 'host-b', false);
  await story.settled('web');
  assert.ok(kinds().includes('green ready'));
});

/** Kills the agent and starts it again, twice, since the first start on a full disk can store nothing either. */
async function crashAgent(story, host) {
  for (let run = 0; run < 2; run++) {
    host.killAgent();
    host.start();
    await story.until('the agent has started', () => host.agent);
  }
}

test('an agent that dies on a full disk keeps an instance that became ready meanwhile', async (t) => {
  const story = await openStory(t, { room: [9] });
  const [host] = story.world.hosts;
  await story.apply('web');
  await story.until('it is pulling', () => host.agent.instances.reports().length > 0);
  host.disk.isFull = true;
  await story.settled('web');
  const [{ id }] = story.ready('web');
  await crashAgent(story, host);
  await story.wait(10);
  assert.deepEqual([story.ready('web')[0]?.id, host.runtime.containers.get(id)?.state], [id, 'running']);
});

test('an agent that dies on a full disk does not offer again an instance that it had begun to stop', async (t) => {
  const story = await openStory(t, { room: [9] });
  const [host] = story.world.hosts;
  const phases = () => host.agent.instances.reports().map(({ state, phase }) => phase ?? state);
  await story.apply('web');
  await story.call('scale', 'web', 2);
  await story.settled('web');
  host.disk.isFull = true;
  await story.call('scale', 'web', 1);
  await story.until('one is stopping', () => phases().includes('stopping'));
  await crashAgent(story, host);
  assert.deepEqual(phases().sort(), ['ready', 'stopping']);
  await story.call('scale', 'web', 2);
  await story.wait(5);
  host.disk.isFull = false;
  await story.settled('web');
});

test('a service whose data is on a removed host waits for it, and starts empty only once the owner deletes it', async (t) => {
  const story = await openStory(t, { room: [1, 1] });
  await story.apply('db', STATEFUL);
  await story.settled('db');
  const [{ host }] = story.ready('db');
  await story.call('deleteService', 'db');
  await story.call('removeHost', host);
  await story.wait(10);
  await story.apply('db', STATEFUL);
  await assert.rejects(story.call('deleteVolumes', 'db'), /has no unused volume/);
  await story.wait(10);
  assert.deepEqual(story.status('db').instances, []);
  await story.call('deleteService', 'db');
  assert.deepEqual(await story.call('deleteVolumes', 'db'), { deleted: [], forgotten: [{ source: 'data', host }] });
  await story.apply('db', STATEFUL);
  await story.settled('db');
});
