import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { forwardedWeights } from '../../fleet/hosts/command-sender.ts';
import { inForce, sizedAs } from '../../fleet/state/revisions.ts';
import { apportionMix, instancesForMix, mixOf, namesInUse } from '../../lib/model/capacity.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { guestService } from '../support/samples.ts';
import { Model } from './rollout-model.ts';

const NAMES = ['blue', 'green', 'red'];
function serviceWith(use, { capacities = [], ...changes } = {}) {
  const builds = NAMES.map((name, at) => [name, { runtime: 'process', command: [name], capacity: capacities[at] }]);
  return guestService({ use, builds: Object.fromEntries(builds), ...changes });
}

test('even one instance is swapped in steps, and stays until the last has stood', () => {
  const model = new Model(serviceWith('blue'), { count: 1 });
  model.apply(serviceWith('green', { rollout: { steps: [5, 25] } }));
  for (const green of [5, 25, 100]) {
    model.settle({ stepping: false });
    assert.deepEqual(model.traffic, { blue: 100 - green, green });
    model.step(true);
  }
  model.settle();
  assert.deepEqual([model.entry.rollout.state, model.byBuild()], ['done', { green: 1 }]);
  assert.equal(model.entry.rollout.base, undefined);
});

test('a swap that has room for one more instance takes turns with the old ones', () => {
  const model = new Model(serviceWith('blue'), { count: 6 }, [4, 3]);
  model.apply(serviceWith('green'));
  model.settle({ afterEach: () => assert.ok(model.in('ready').length >= 6) });
  assert.deepEqual([model.entry.rollout.state, model.byBuild()], ['done', { green: 6 }]);
});

test('a scale-up during a step starts the old build too, which the traffic still needs', () => {
  const model = new Model(serviceWith('blue'), { count: 2 });
  model.apply(serviceWith('green'));
  model.settle({ stepping: false });
  model.target = { count: 10 };
  model.settle({ stepping: false });
  assert.deepEqual(
    [model.byBuild(), model.traffic],
    [
      { blue: 9, green: 1 },
      { blue: 90, green: 10 },
    ],
  );
});

test('with a list of builds, the hosts whose build is unchanged keep their instances', () => {
  const listed = (version) => {
    const core = { runtime: 'process', command: ['core'], hosts: ['a'] };
    return guestService({ use: ['core', 'edge'], builds: { core, edge: { runtime: 'process', command: [version] } } });
  };
  const model = new Model(listed('1'), { count: 4, core: { host: 'a', count: 1 } });
  const [first] = model.instances.filter(({ host }) => host === 'a');
  model.apply(listed('2'));
  model.settle();
  assert.deepEqual(
    model.instances.filter(({ revision }) => revision === 1),
    [first],
  );
  assert.deepEqual([model.byBuild(), model.serial], [{ core: 1, edge: 3 }, 7]);
});

test('starts that fail together are one attempt, and the failure of their retry rolls back for good', () => {
  const model = new Model(serviceWith('blue'), { count: 4 });
  model.apply(serviceWith('green', { rollout: { steps: [100] } }));
  for (const state of ['running', 'rolled-back']) {
    model.reconcile();
    for (const instance of model.in('starting')) model.become(instance, 'failed');
    assert.equal(model.entry.rollout.state, state);
  }
  const started = model.serial;
  model.settle();
  assert.deepEqual([model.byBuild(), model.serial, model.entry.service.use], [{ blue: 4 }, started, 'green']);
});

test('a mix has its shares of the traffic whatever its counts, and other weights follow capacity', () => {
  const mixed = new Model(serviceWith({ blue: 80, green: 20 }), { count: 3 });
  assert.deepEqual(
    [mixed.byBuild(), mixed.traffic],
    [
      { blue: 2, green: 1 },
      { blue: 80, green: 20 },
    ],
  );
  const builds = [
    { build: 'blue', count: 1, host: 'b' },
    { build: 'green', count: 2 },
  ];
  const chosen = new Model(serviceWith('red', { capacities: [60] }), { count: 3, builds });
  assert.deepEqual(chosen.traffic, { blue: 60, green: 40 });
  assert.deepEqual(
    chosen.instances.map(({ host }) => host),
    ['b', 'a', 'a'],
  );
});

test('sizing counts a build’s own capacity, each share of a mix, and the weaker side of a rollout', () => {
  const countFor = (service, payload) => {
    const situation = { service, site: 'default', interval: 1, current: 1, ready: 1, demand: 0 };
    return decide(undefined, { payload }, situation, {}, 0).decision.after;
  };
  const capacities = [undefined, '50/s'];
  assert.equal(countFor(serviceWith('green', { capacities }), 100), 2);
  assert.equal(countFor(serviceWith({ blue: 90, green: 10 }), 100), 6);
  const model = new Model(serviceWith('blue', { capacities }), { count: 5 });
  model.apply(serviceWith('green', { capacities }));
  assert.equal(countFor(sizedAs(model.entry, 1), 100), 5);
  model.settle();
  assert.equal(countFor(sizedAs(model.entry, 1), 100), 2);
});

test('HAProxy’s weights are relative to each host, and an agent that reports none is left alone', () => {
  const on = (id, host, weight) => ({ id, host, weight, state: 'ready', hostAddress: '192.0.2.1' });
  const instances = [on('old', 'a', 100), on('new', 'a', 100), on('alone', 'b', 7), on('x', 'c'), on('y', 'c')];
  const weights = new Map(Object.entries({ old: 0, new: 2, alone: 0, x: 1, y: 2 }));
  assert.deepEqual(
    forwardedWeights(instances, weights).map(([{ id }, weight]) => [id, weight]),
    [
      ['old', 1],
      ['alone', 100],
    ],
  );
});

const nameOf = fc.constantFrom(...NAMES);
const mixes = fc.dictionary(nameOf, fc.integer({ min: 1, max: 100 }), { minKeys: 1, noNullPrototype: true });
const capacityLists = fc.array(fc.option(fc.constantFrom(5, 20, 33), { nil: undefined }), { maxLength: 3 });
const counts = fc.integer({ min: 1, max: 8 });

test('the count that a mix is sized for overloads none of its builds', () => {
  const property = fc.property(mixes, capacityLists, fc.nat(2000), (use, capacities, load) => {
    const mix = mixOf(serviceWith(use, { capacities }), 1);
    const given = apportionMix(mix, instancesForMix(mix, load));
    return mix.every(({ traffic, capacity }, at) => given[at] * capacity >= traffic * load - 1e-6);
  });
  fc.assert(property, { seed: 9, numRuns: 200 });
});

const happenings = fc.oneof(
  { arbitrary: fc.record({ kind: fc.constantFrom('boot', 'boot', 'stand', 'gone'), at: fc.nat() }), weight: 12 },
  fc.record({ kind: fc.constantFrom('fail-start', 'die'), at: fc.nat() }),
  fc.record({ kind: fc.constant('scale'), count: counts }),
  { arbitrary: fc.record({ kind: fc.constant('apply'), use: fc.oneof(nameOf, nameOf, mixes) }), weight: 2 },
);

test('whatever happens, no plan takes ready capacity below the target’s, and every rollout ends', () => {
  const stories = fc.array(happenings, { maxLength: 80, size: 'max' });
  const property = fc.property(capacityLists, counts, stories, (capacities, count, story) => {
    const model = new Model(serviceWith('blue', { capacities }), { count });
    const capacityOf = (build) => capacities[NAMES.indexOf(build)] ?? 20;
    const ready = () => model.in('ready').reduce((sum, { build }) => sum + capacityOf(build), 0);
    const targetOf = ({ service }) => {
      const mix = mixOf(service, 1);
      const parts = apportionMix(mix, mix.length && model.target.count).map((own, at) => own * mix[at].capacity);
      return mix.length > 0 ? parts.reduce((a, b) => a + b) : model.target.count * capacityOf(service.use);
    };
    const reconcile = () => {
      const { entry } = model;
      const floor = Math.min(ready(), targetOf(inForce(entry)), targetOf(entry.rollout?.base ?? entry));
      model.reconcile();
      assert.ok(ready() >= floor, `${ready()} is below ${floor}`);
      const shares = Object.values(model.traffic);
      assert.ok(shares.length === 0 || Math.abs(shares.reduce((a, b) => a + b) - 100) <= 2, 'every client has a place');
    };
    for (const { kind, at, count, use } of story) {
      const some = (state) => model.in(state).filter((_, place, all) => place === at % all.length);
      if (kind === 'boot') for (const instance of some('starting')) model.become(instance, 'ready');
      if (kind === 'fail-start') for (const instance of some('starting')) model.become(instance, 'failed');
      if (kind === 'die') for (const instance of some('ready')) model.become(instance, 'failed');
      if (kind === 'gone') model.forget(some('draining'));
      if (kind === 'scale') model.target = { count };
      if (kind === 'apply') model.apply(serviceWith(use, { capacities }));
      model.step(kind === 'stand');
      reconcile();
    }
    model.settle({ afterEach: reconcile });
    assert.notEqual(model.entry.rollout?.state, 'running');
    assert.equal(model.instances.length, model.target.count);
    assert.ok(model.instances.every(({ build }) => namesInUse(inForce(model.entry).service).includes(build)));
  });
  fc.assert(property, { seed: 9, numRuns: 200 });
});

test('when decisions change the split, the old builds drain only as the new can stand in', () => {
  const shares = fc.record({ build: nameOf, count: fc.nat(4), host: fc.constantFrom(undefined, undefined, 'a', 'b') });
  const splits = fc.array(fc.array(shares, { minLength: 1, maxLength: 3 }), { maxLength: 5 });
  const property = fc.property(capacityLists, splits, (capacities, story) => {
    const model = new Model(serviceWith('blue', { capacities }), { count: 2 });
    const capacityOf = (some) =>
      some.reduce((sum, { build, count = 1 }) => sum + count * (capacities[NAMES.indexOf(build)] ?? 20), 0);
    for (const builds of story) {
      const floor = Math.min(capacityOf(model.in('ready')), capacityOf(builds));
      model.target = { count: builds.reduce((sum, { count }) => sum + count, 0), builds };
      model.settle({ afterEach: () => assert.ok(capacityOf(model.in('ready')) >= floor) });
      assert.deepEqual([model.instances.length, capacityOf(model.instances)], [model.target.count, capacityOf(builds)]);
    }
  });
  fc.assert(property, { seed: 9, numRuns: 200 });
});
