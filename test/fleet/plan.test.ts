import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { candidatesFor } from '../../fleet/scheduler/candidates.ts';
import { plan } from '../../fleet/scheduler/plan.ts';
import { afterFailure, afterSuccess, NO_BACK_OFF, roomAfterFailures } from '../../fleet/state/failures.ts';
import { specOn } from '../../fleet/state/specs.ts';
import { isActive } from '../../lib/model/instance.ts';
import { roomOn } from '../../lib/optimizer/host-room.ts';
import { EMPTIEST_FIRST, FULLEST_FIRST, rankByFree } from '../../lib/optimizer/ranking.ts';
import { clusterNamed, guestSpec, hostNamed } from '../support/samples.ts';

const spec = guestSpec();
let serial = 0;
const instance = (host, state, changes) => ({
  ...spec,
  id: `web-${++serial}`,
  host,
  state,
  createdAt: serial,
  ...changes,
});

function surroundings(hosts, instances) {
  const residents = (name) => instances.filter(({ host }) => host === name);
  const load = (name) => residents(name).filter(isActive).length;
  const hostsByLoad = () => hosts.map(({ name }) => name).sort((a, b) => load(a) - load(b) || (a < b ? -1 : 1));
  return { residents, load, hostsByLoad, backOff: () => NO_BACK_OFF };
}

function scopeOf({ warm = 0, ...target }, instances, hosts) {
  const own = instances.filter(({ service }) => service === 'web');
  return { target, warm, specs: [spec], instances: own, hostNamed: (name) => hosts.find((host) => host.name === name) };
}

function planFor(target, instances, hosts = [hostNamed('a'), hostNamed('b')]) {
  const scope = scopeOf(target, instances, hosts);
  return actionsOf(scope, candidatesFor(scope, surroundings(hosts, instances), 0));
}

/** The hosts that were passed over depend on how many were asked, and change no action. */
function actionsOf(scope, candidates) {
  const { passedOver, ...actions } = plan(scope, candidates);
  return actions;
}

const NOTHING = { deploy: [], refill: [], takeBack: [], park: [], remove: [], shortfall: undefined };
const warmOn = (host, changes) => instance(host, 'warm', { standby: true, ...changes });

test('scale-up takes draining instances, then warm ones, then boots, and refills the pool only when it is over', () => {
  const [ready, draining, warm] = [instance('a', 'ready'), instance('a', 'draining'), warmOn('b')];
  assert.deepEqual(planFor({ count: 2, warm: 1 }, [ready, draining, warm]), { ...NOTHING, takeBack: [draining] });
  const takeBack = [draining, warm];
  assert.deepEqual(planFor({ count: 4, warm: 1 }, [ready, draining, warm]), { ...NOTHING, takeBack, deploy: ['b'] });
  assert.deepEqual(planFor({ count: 2, warm: 1 }, [ready, instance('b', 'starting')]), NOTHING);
  assert.deepEqual(planFor({ count: 1, warm: 1 }, [ready]), { ...NOTHING, refill: ['b'] });
});

test('scale-down pauses what the pool has room for, rather than wait for a boot, and removes the rest', () => {
  const ready = [instance('a', 'ready'), instance('a', 'ready'), instance('a', 'ready')];
  const booting = instance('b', 'starting', { standby: true });
  const { park, remove } = planFor({ count: 1, warm: 2 }, [...ready, booting, warmOn('b')]);
  assert.deepEqual({ park, remove }, { park: [ready[2]], remove: [ready[1], booting] });
});

test('a warm instance of an old release is never resumed', () => {
  const old = warmOn('a', { release: 'old' });
  assert.deepEqual(planFor({ count: 1, warm: 1 }, [old]), { ...NOTHING, deploy: ['a'], remove: [old] });
});

test('a warm instance is left alone while its host reconnects, and then resumed or removed', () => {
  const warm = warmOn('a');
  const [reconnecting, back] = [[hostNamed('a', { state: 'connecting' })], [hostNamed('a')]];
  for (const count of [0, 1]) assert.deepEqual(planFor({ count }, [warm], reconnecting).remove, []);
  assert.deepEqual(planFor({ count: 1 }, [warm], back), { ...NOTHING, takeBack: [warm] });
  assert.deepEqual(planFor({ count: 0 }, [warm], back), { ...NOTHING, remove: [warm] });
  const old = warmOn('a', { release: 'old' });
  assert.deepEqual(planFor({ count: 0 }, [old], reconnecting).remove, [old]);
});

test('warm instances count against a host’s memory', () => {
  const hungry = { ...spec, memory: 2 ** 29 };
  const instances = [instance('a', 'ready', hungry), warmOn('a', hungry)];
  const scope = { ...scopeOf({ count: 1, warm: 2 }, instances, [hostNamed('a')]), specs: [hungry] };
  const { refill, shortfall } = actionsOf(scope, candidatesFor(scope, surroundings([hostNamed('a')], instances), 0));
  assert.deepEqual([refill, shortfall], [[], '1 cannot be kept warm: a has under 512Mi of memory to spare.']);
});

test('scale-up takes draining instances back before it boots any', () => {
  const draining = instance('a', 'draining');
  const { takeBack, deploy } = planFor({ count: 2 }, [draining, instance('a', 'draining', { phase: 'stopping' })]);
  assert.deepEqual({ takeBack, deploy }, { takeBack: [draining], deploy: ['b'] });
});

test('scale-down removes an instance that is still starting before one that serves', () => {
  const starting = instance('a', 'starting');
  assert.deepEqual(planFor({ count: 1 }, [starting, instance('a', 'ready')]).remove, [starting]);
});

test('scale-down removes an unready instance before any that is well, and keeps none of them warm', () => {
  const [unready, well] = [instance('b', 'unready'), [instance('a', 'ready'), instance('a', 'ready')]];
  const { remove, park } = planFor({ count: 2, warm: 1 }, [unready, ...well]);
  assert.deepEqual({ remove, park }, { remove: [unready], park: [] });
});

test('an old release that is unready also serves until its replacement is ready', () => {
  const old = instance('a', 'unready', { release: 'old' });
  assert.deepEqual(planFor({ count: 1 }, [old, instance('b', 'starting')]).remove, []);
  assert.deepEqual(planFor({ count: 1 }, [old, instance('b', 'ready')]).remove, [old]);
});

test('an old release serves until its replacement is ready', () => {
  const old = instance('a', 'ready', { release: 'old' });
  assert.deepEqual(planFor({ count: 1 }, [old]), { ...NOTHING, deploy: ['b'] });
  assert.deepEqual(planFor({ count: 1 }, [old, instance('b', 'starting')]).remove, []);
  assert.deepEqual(planFor({ count: 1 }, [old, instance('b', 'ready')]).remove, [old]);
});

const NAMES = ['a', 'b', 'c', 'd', 'e', 'f'];
const anyInstance = fc
  .tuple(
    fc.constantFrom(...NAMES),
    fc.constantFrom('starting', 'ready', 'ready', 'warm', 'draining', 'failed'),
    fc.constantFrom('one', 'one', 'old'),
    fc.constantFrom('web', 'web', 'shop'),
    fc.boolean(),
  )
  .map(([host, state, release, service, standby]) =>
    instance(host, state, { release, service, standby: state === 'warm' || (standby && state !== 'ready') }),
  );
const anyInstances = fc.array(anyInstance, { maxLength: 14, size: 'max' });
const anyHosts = fc
  .array(fc.constantFrom({}, {}, { state: 'unreachable' }, { leaving: true }, { maxInstances: 2 }), { minLength: 5 })
  .map((changes) => NAMES.map((name, i) => hostNamed(name, changes[i - 1])));
const anyTarget = fc.record({
  count: fc.nat(8),
  warm: fc.nat(3),
  core: fc.constantFrom(undefined, { host: 'b', count: 2 }),
});

test('from any scope, plans reach the target and fill the pool, and never take the ready count below it', async () => {
  const property = fc.property(anyInstances, anyHosts, anyTarget, (all, hosts, target) => {
    const others = all.filter(({ service }) => service !== 'web');
    const hostOf = ({ host }) => hosts.find(({ name }) => name === host);
    const isReachable = (each) => hostOf(each).state === 'up';
    const countIn = (some, state) => some.filter((i) => i.state === state && isReachable(i)).length;
    let instances = all.filter(({ service }) => service === 'web');
    for (let round = 0; round < 6; round++) {
      const { deploy, refill, takeBack, park, remove } = planFor(target, [...instances, ...others], hosts);
      const ordered = [...takeBack, ...park, ...remove];
      assert.equal(new Set(ordered).size, ordered.length, 'none gets two commands');
      const untouched = instances.filter((i) => !ordered.includes(i));
      assert.ok(countIn(untouched, 'ready') >= Math.min(countIn(instances, 'ready'), target.count));
      instances = [
        ...untouched.filter((i) => i.state !== 'draining' || i.standby),
        ...[...takeBack, ...deploy.map((host) => instance(host, 'starting'))].map((i) => ({ ...i, standby: false })),
        ...[...park, ...refill.map((host) => instance(host, 'starting'))].map((i) => ({ ...i, standby: true })),
      ].map((i) => (i.state === 'failed' ? i : { ...i, state: i.standby ? 'warm' : 'ready' }));
    }
    const left = instances.filter(isReachable);
    assert.deepEqual([countIn(left, 'ready'), countIn(left, 'warm')], [target.count, target.warm]);
    assert.equal(left.length, target.count + target.warm);
    assert.ok(left.every((i) => i.release === 'one' && !hostOf(i).leaving));
    assert.deepEqual(planFor(target, [...instances, ...others], hosts), NOTHING);
  });
  await fc.assert(property, { seed: 7, numRuns: 1000 });
});

test('a plan on the few hosts that can matter is the plan on all of them', async () => {
  const property = fc.property(anyInstances, anyHosts, anyTarget, (instances, hosts, target) => {
    const scope = scopeOf(target, instances, hosts);
    const everyHost = candidatesFor({ ...scope, warm: 1000 }, surroundings(hosts, instances), 0);
    assert.equal(everyHost.length, hosts.length);
    assert.deepEqual(planFor(target, instances, hosts), actionsOf(scope, everyHost));
  });
  await fc.assert(property, { seed: 8, numRuns: 3000 });
});

const STRATEGIES = {
  fewest: () => () => EMPTIEST_FIRST,
  pack: () => () => FULLEST_FIRST,
  'most-free': (view) => (host, needs) => rankByFree(host, view.residents(host.name), needs),
  'image-present': () => (host) => ({ base: host.hasImage ? 0 : 1, each: 0 }),
};
const anyFacts = fc.record({
  hasImage: fc.boolean(),
  labels: fc.constantFrom({ disk: 'ssd' }, { disk: 'ssd' }, undefined),
  usage: fc.option(fc.record({ cpu: fc.constantFrom(0, 1, 1.2, 2), memory: fc.nat(2 ** 30) }), { nil: undefined }),
});

for (const [strategy, rankerFor] of Object.entries(STRATEGIES)) {
  test(`so is a plan by ${strategy}, with labels`, async () => {
    const facts = fc.array(anyFacts, { minLength: NAMES.length });
    const property = fc.property(anyInstances, anyHosts, facts, anyTarget, (instances, bare, more, target) => {
      const hosts = bare.map((host, i) => ({ ...host, ...more[i] }));
      const scope = { ...scopeOf(target, instances, hosts), specs: [{ ...spec, hostLabels: { disk: 'ssd' } }] };
      const view = surroundings(hosts, instances);
      view.rank = rankerFor(view);
      const everyHost = candidatesFor({ ...scope, warm: 1000 }, view, 0);
      assert.equal(everyHost.length, hosts.length);
      assert.deepEqual(actionsOf(scope, candidatesFor(scope, view, 0)), actionsOf(scope, everyHost));
    });
    await fc.assert(property, { seed: 9, numRuns: 1000 });
  });
}

test('failed starts double the wait up to a minute, and then one instance is tried at a time', () => {
  let state = NO_BACK_OFF;
  const waits = Array.from({ length: 8 }, () => {
    const now = state.until;
    state = afterFailure(afterFailure(state, undefined, now), undefined, now);
    return (state.until - now) / 1000;
  });
  assert.deepEqual(waits, [1, 2, 4, 8, 16, 32, 60, 60]);
  assert.deepEqual(
    [0, state.until].map((now) => roomAfterFailures(state, 0, now).room),
    [0, 1],
  );
  assert.equal(roomAfterFailures(afterSuccess(state), 0, 0).room, Infinity);
});

test('a lost instance costs no wait, unless many in a row die young', () => {
  const afterDeaths = (count, lived) =>
    Array.from({ length: count }).reduce((state) => afterFailure(state, lived, 0), NO_BACK_OFF);
  assert.deepEqual([afterDeaths(50, 60_000).until, afterDeaths(5, 100).until, afterDeaths(6, 100).until], [0, 0, 1000]);
});

test('with several builds in use, each host gets the first that it can run, if that fits', () => {
  const runtime = (name, architecture, changes) => ({ name, architecture, subnet: name, addresses: 9, ...changes });
  const domain = guestSpec({ build: 'domain', runtime: 'xen', architectures: ['amd64'], memory: 2 ** 30, cpus: 4 });
  const container = guestSpec({ build: 'container', runtime: 'docker', architectures: ['amd64', 'arm64'] });
  // Xen's domains draw on the whole machine, not on dom0's two CPUs and one gigabyte.
  const xen = runtime('xen', 'amd64', { hardware: { cpus: 8, memory: 3 * 2 ** 30 } });
  const outcome = (...runtimes) => {
    const host = hostNamed('a', { runtimes });
    const chosen = specOn(host, [domain, container]);
    const { room, limit } = roomOn(host, [], chosen);
    return room > 0 ? [chosen.build, room] : limit;
  };
  assert.deepEqual(outcome(runtime('docker', 'amd64'), xen), ['domain', 3]);
  assert.deepEqual(outcome(runtime('docker', 'arm64'), runtime('xen', 'arm64')), ['container', 9]);
  assert.equal(outcome(runtime('xen', 'arm64')), 'is arm64, and the image is for amd64');
  assert.equal(outcome(runtime('xen', 'amd64')), 'has under 4 CPUs');
});

test('a cluster gets no warm instance, and one that leaves it is removed rather than paused', () => {
  const container = { runtime: 'docker', image: 'web' };
  const planOn = (target, instances) => {
    const hosts = [clusterNamed('a')];
    const scope = { ...scopeOf(target, instances, hosts), specs: [{ ...spec, ...container }] };
    return actionsOf(scope, candidatesFor(scope, surroundings(hosts, instances), 0));
  };
  const ready = [instance('a', 'ready', container), instance('a', 'ready', container)];
  const { park, remove } = planOn({ count: 1, warm: 1 }, ready);
  assert.deepEqual({ park, remove }, { park: [], remove: [ready[1]] });
  const shortfall = '1 cannot be kept warm: a cannot pause an instance.';
  assert.deepEqual(planOn({ count: 2, warm: 1 }, ready), { ...NOTHING, shortfall });
});
