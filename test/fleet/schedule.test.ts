import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { explained, schedule } from '../../fleet/scheduler/schedule.ts';
import { specsOf } from '../../fleet/state/specs.ts';
import { State } from '../../fleet/state/state.ts';
import { labelsOf } from '../../lib/model/instance.ts';
import { VirtualClock } from '../simulation/virtual-clock.ts';
import { guestService, hostNamed } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

/** A real state with these hosts, to which nothing listens. */
async function clusterOf(t, hosts) {
  const state = new State(scratchDir(), { clock: new VirtualClock() });
  t?.after(() => state.store.close());
  for (const { name, state: linkState, info } of hosts) {
    await state.catalogue.putHost({ name, url: 'http://127.0.0.1:1', token: 'none', leaving: false });
    state.hosts.update(name, { state: linkState, info, settled: linkState !== 'connecting' });
  }
  return state;
}

const decisionOf = (service, after, core) => ({ service, site: 'default', before: 0, after, core, reason: 'Asked.' });

async function want(state, name, count, fields, core) {
  await state.catalogue.putService({ service: guestService({ name, replicas: { min: 0, max: 20 }, ...fields }) }, 0);
  state.targets.set(decisionOf(name, count, core));
}

const plansOf = (state, services = ['web'], leads = true) => schedule({ snapshot: state, services, leads }, 0);
const reasonOf = (state, after) => explained(decisionOf('web', after), plansOf(state)[0], true).reason;

test('when hosts are full or lack the runtime, what fits starts and the reason names what is short', async (t) => {
  const runtimes = [{ name: 'docker', architecture: 'amd64', subnet: '10.0.0.0/24', addresses: 250 }];
  const state = await clusterOf(t, [
    hostNamed('full', { runtimes, maxInstances: 1 }),
    hostNamed('bare', { runtimes: [] }),
    hostNamed('small', { runtimes }),
    hostNamed('lost', { state: 'unreachable' }),
  ]);
  await want(state, 'web', 5, {
    resources: { memory: '512Mi' },
    builds: { main: { runtime: 'docker', image: 'web' } },
  });
  const reason = reasonOf(state, 5);
  assert.match(reason, /^Asked\. Adds 1 on full, 2 on small\. 2 cannot start: /);
  for (const why of ['bare has no docker', 'full is full at 1', 'small has under 512Mi', 'lost is unreachable']) {
    assert.ok(reason.includes(why), `${why} in ${reason}`);
  }
});

test('a fleet without hosts says so', async (t) => {
  const state = await clusterOf(t, []);
  await want(state, 'web', 5);
  assert.equal(reasonOf(state, 5), 'Asked. 5 cannot start: the fleet has no hosts.');
});

test('a base goes to its core host', async (t) => {
  const state = await clusterOf(t, [hostNamed('core'), hostNamed('edge')]);
  await want(state, 'web', 3, {}, { host: 'core', count: 2 });
  assert.equal(reasonOf(state, 3), 'Asked. Adds 2 on core, 1 on edge.');
});

test('a full host with warm instances is not called short', async (t) => {
  const state = await clusterOf(t, [hostNamed('a', { maxInstances: 3 })]);
  await want(state, 'web', 3);
  const labels = labelsOf(specsOf(state.catalogue.service('web'))[0]);
  for (const [at, now] of ['ready', 'warm', 'warm'].entries()) {
    state.instances.report('a', {
      ...labels,
      id: `web-${at}`,
      state: now,
      standby: now === 'warm',
      version: 1,
      createdAt: at,
    });
  }
  assert.equal(reasonOf(state, 3), 'Asked. Takes back 2 warm or draining.');
});

test('a standby plans no operation, and nor does a leader that has yet to hear from a host', async (t) => {
  const state = await clusterOf(t, [hostNamed('a')]);
  await want(state, 'web', 1);
  assert.deepEqual(
    [true, false].map((leads) => plansOf(state, ['web'], leads)[0].operations.length),
    [1, 0],
  );
  await state.catalogue.putHost({ name: 'b', url: 'http://127.0.0.1:1', token: 'none', leaving: false });
  state.hosts.update('b', { state: 'connecting', settled: false });
  assert.deepEqual(plansOf(state)[0].operations, []);
});

test('the services of a round share the room evenly, and planning changes nothing', async () => {
  const sizes = fc.array(fc.integer({ min: 1, max: 6 }), { minLength: 1, maxLength: 4 });
  const property = fc.asyncProperty(sizes, sizes, async (rooms, counts) => {
    const state = await clusterOf(
      undefined,
      rooms.map((maxInstances, at) => hostNamed(`h${at}`, { maxInstances })),
    );
    const names = counts.map((_, at) => `s${at}`);
    for (const [at, name] of names.entries()) await want(state, name, counts[at]);
    const plans = plansOf(state, names);
    const hosts = plans.flatMap(({ operations }) => operations.map(({ host }) => host));
    const total = (numbers) => numbers.reduce((sum, each) => sum + each);
    assert.equal(hosts.length, Math.min(total(rooms), total(counts)));
    for (const [at, room] of rooms.entries()) assert.ok(hosts.filter((host) => host === `h${at}`).length <= room);
    assert.equal(new Set(hosts).size, Math.min(rooms.length, hosts.length));
    assert.deepEqual(plansOf(state, names), plans);
    state.store.close();
  });
  await fc.assert(property, { seed: 16, numRuns: 30 });
});

test('until every host has answered, a decision does not name the builds that were chosen for an earlier count', async (t) => {
  const state = await clusterOf(t, [hostNamed('a')]);
  await want(state, 'web', 2, { goal: 'fastest-start' });
  const [first] = plansOf(state);
  assert.equal(explained(decisionOf('web', 2), first, true).builds[0].count, 2);

  state.hosts.update('a', { state: 'connecting', settled: false });
  state.targets.set(decisionOf('web', 5));
  const lastChoices = () => new Map([['default', { ...first.choices.get('default'), target: undefined }]]);
  const [plan] = schedule({ snapshot: state, services: ['web'], leads: true, lastChoices }, 0);
  const { builds, reason } = explained(decisionOf('web', 5), plan, true);
  assert.deepEqual([builds, reason], [undefined, 'Asked. 5 cannot start: a is connecting.']);
});
