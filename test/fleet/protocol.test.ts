import assert from 'node:assert/strict';
import { test } from 'node:test';
import { statusText } from '../../cli/support/status-text.ts';
import { fleetStatus } from '../../fleet/api/status.ts';
import { AGENT_PROTOCOL } from '../../lib/model/host.ts';
import { openStory } from '../simulation/story.ts';
import { virtualBench } from '../support/virtual-bench.ts';

const NEWER = AGENT_PROTOCOL + 1;
const MISMATCH = /agent on a speaks protocol 1 and the orchestrator 2.*Upgrade it with `edgetide host add`/;
const TWO = { replicas: { min: 2, max: 9 } };
const idsOf = (instances) => instances.map(({ id }) => id).sort();

/** Restarts the host's agent as one of that protocol, whose events `change` may make unreadable. */
async function speak({ lab, bench }, host, protocol, change = (event) => event) {
  host.rewrite = (event) => change(event.type === 'snapshot' ? { ...event, host: { ...event.host, protocol } } : event);
  host.killAgent();
  await host.start();
  await lab.until('it is heard', () => bench.fleet.hosts.get(host.name).info?.protocol === protocol);
  await lab.wait(1);
  host.calls.length = 0;
}

/** A service on hosts `a` and `b`, of which `a` then has an agent of the last release. */
async function halfUpgraded(t, service = TWO, count = 2) {
  const parts = await virtualBench(t, ['a', 'b']);
  await parts.bench.apply(service);
  const before = await parts.bench.settled(count);
  await speak(parts, parts.a, undefined);
  return {
    ...parts,
    before,
    upgrade: () => speak(parts, parts.a, AGENT_PROTOCOL).then(() => parts.bench.add(parts.a)),
  };
}

test('an older agent’s instances serve and stay, it is told nothing, and the status says to upgrade it', async (t) => {
  const { lab, bench, a, b, before, upgrade } = await halfUpgraded(t);
  await bench.restart();
  await lab.wait(60);
  assert.deepEqual(idsOf(await bench.settled(2)), idsOf(before));
  assert.deepEqual([bench.lookUp(), bench.status().problem], [before.map(({ address }) => address).sort(), undefined]);
  const text = statusText(fleetStatus(bench.fleet.modules));
  assert.match(text, /^a +up, needs upgrade /m);
  assert.match(text, MISMATCH);

  await bench.scale(4);
  await bench.settled(4);
  await assert.rejects(bench.fleet.client.hostSamples('a', { everyMs: 100 }), MISMATCH);
  await assert.rejects(bench.fleet.client.drainHost('a'), MISMATCH);
  await assert.rejects(bench.fleet.client.removeHost('a'), MISMATCH);
  assert.deepEqual([a.calls, a.ids().length, b.ids().length], [[], 1, 3]);

  const four = idsOf(bench.ready());
  await upgrade();
  assert.deepEqual(idsOf(await bench.settled(4)), four);
  assert.doesNotMatch(statusText(fleetStatus(bench.fleet.modules)), /needs upgrade|speaks protocol/);
});

test('a newer agent’s instances stay in DNS, however little of its events can be read', async (t) => {
  const garblings = [
    (event) => ({ ...event, instances: event.instances?.map?.((each) => ({ ...each, state: 'splendid' })) }),
    (event) => ({ ...event, host: { protocol: NEWER, runtimes: 'several' } }),
    ({ type }) => (type === 'snapshot' ? { type, host: { protocol: NEWER } } : { type: 'novelty' }),
  ];
  const parts = await virtualBench(t, ['a', 'b']);
  const { lab, bench, a } = parts;
  const builds = { plain: { runtime: 'process', command: ['web'] }, main: { runtime: 'docker', image: 'web' } };
  await bench.apply({ ...TWO, builds, use: ['plain', 'main'] });
  const before = await bench.settled(2);
  for (const garble of garblings) {
    await speak(parts, a, NEWER, garble);
    await lab.wait(20);
    const { state, problem } = bench.fleet.hosts.get('a');
    assert.deepEqual([state, idsOf(bench.status().instances), bench.lookUp().length], ['up', idsOf(before), 2]);
    assert.match(problem, /speaks protocol 3.*Upgrade the orchestrator.*`edgetide host add`/);
  }
});

test('an instance that fails under an older agent leaves DNS, and is replaced on another host', async (t) => {
  const { lab, bench, a, b } = await halfUpgraded(t);
  for (const container of a.runtime.containers.values()) a.runtime.kill(container);
  await lab.until('b has two', () => bench.ready().filter(({ host }) => host === 'b').length === 2);
  assert.deepEqual(bench.lookUp(), [...b.runtime.containers.values()].map(({ address }) => address).sort());
});

test('a scale-down leaves an older agent’s instance in DNS, says so, and ends with the upgrade', async (t) => {
  const { lab, bench, upgrade } = await halfUpgraded(t);
  await bench.apply({ replicas: { min: 0, max: 9 } });
  await bench.scale(0);
  await lab.wait(30);
  assert.deepEqual(
    [bench.status().instances.map(({ host, state }) => [host, state]), bench.lookUp().length],
    [[['a', 'ready']], 1],
  );
  assert.equal(bench.status().problem, '1 cannot be removed until `edgetide host add` upgrades the agent on a.');
  await upgrade();
  await bench.settled(0);
});

test('a warm instance of an older agent, and a start that never reached it, are made up for elsewhere', async (t) => {
  const parts = await virtualBench(t, ['a']);
  const { lab, bench, a } = parts;
  await bench.apply({ replicas: { min: 0, max: 9, warm: 1 } });
  await bench.apply({ name: 'shop', replicas: { min: 0, max: 9 } });
  await lab.until('one is warm', () => bench.status().instances.some(({ state }) => state === 'warm'));
  a.killAgent();
  await bench.scale(1, 'shop');
  await lab.wait(0.1);
  assert.equal(bench.status('shop').instances.length, 1);
  await speak(parts, a, undefined);
  await bench.scale(1);
  assert.equal(bench.status('shop').problem, '1 cannot start: a needs its agent upgraded with `edgetide host add`.');
  await bench.add(await lab.host('b'));
  await lab.until('both run on b', () => ['web', 'shop'].every((name) => bench.ready(name)[0]?.host === 'b'));
});

test('a rollout gives the new release every client, and ends only once the old one can be stopped', async (t) => {
  const { lab, bench, upgrade } = await halfUpgraded(t);
  await bench.apply({ ...TWO, env: { GREETING: 'new' } });
  await lab.wait(60);
  const { rollout, problem } = bench.status();
  const renewed = bench.ready().filter(({ revision }) => revision === 2);
  assert.deepEqual([rollout.state, rollout.share], ['running', 1]);
  assert.deepEqual(bench.lookUp(), renewed.map(({ address }) => address).sort());
  assert.match(problem, /^1 cannot be removed until .* the agent on a\.$/);
  await upgrade();
  assert.deepEqual(idsOf(await bench.settled(2)), idsOf(renewed));
});

test('a stateful service keeps its one writer under an older agent, and is neither replaced nor moved', async (t) => {
  const stateful = { replicas: { min: 1, max: 1 }, volumes: ['data:/data'] };
  const { lab, bench, a, b, before, upgrade } = await halfUpgraded(t, stateful, 1);
  await assert.rejects(bench.fleet.volumes.moves.begin('web', { host: 'b', copy: false }), MISMATCH);
  await bench.apply({ ...stateful, env: { GREETING: 'new' } });
  await lab.wait(60);
  assert.deepEqual([a.ids(), b.ids(), bench.lookUp()], [idsOf(before), [], [before[0].address]]);
  assert.match(bench.status().problem, /a needs its agent upgraded/);
  await upgrade();
  await lab.until('it is replaced there', () => bench.ready()[0]?.revision === 2 && a.ids().length === 1);
});

test('an unreadable event of an agent of this protocol is a fault of its host', async (t) => {
  const { lab, bench, a } = await virtualBench(t);
  a.rewrite = (event) => ({ ...event, type: 'novelty' });
  await lab.until('it is lost', () => bench.fleet.hosts.get('a').state === 'unreachable');
  assert.match(bench.fleet.hosts.get('a').problem, /Run the same version/);
});

test('with etcd, a new leader fences an older agent, and keeps its instances', async (t) => {
  const story = await openStory(t, { hasEtcd: true, room: [5, 5] });
  const { world } = story;
  await story.apply('web', TWO);
  await story.settled('web');
  const [before, first] = [idsOf(story.ready('web')), world.leader];
  const [{ agent }] = world.hosts;
  delete agent.info.protocol;
  agent.instances.emit('hostChanged');
  const { epoch } = agent.instances.fence;
  first.kill();
  await story.until('the standby leads', () => world.leader && agent.instances.fence.epoch > epoch);
  await story.wait(20);
  assert.deepEqual(idsOf(story.ready('web')), before);
  assert.deepEqual(
    world.leader.status().hosts.map(({ incompatible }) => incompatible),
    [true, undefined],
  );
});
