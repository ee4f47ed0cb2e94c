import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { forwardedWeights } from '../../fleet/hosts/command-sender.ts';
import { apportionMix, instancesForMix, mixOf } from '../../lib/model/capacity.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { guestService } from '../support/samples.ts';

const NAMES = ['blue', 'green', 'red'];
function serviceWith(use, { capacities = [], ...changes } = {}) {
  const builds = NAMES.map((name, at) => [name, { runtime: 'process', command: [name], capacity: capacities[at] }]);
  return guestService({ use, builds: Object.fromEntries(builds), ...changes });
}

test('sizing counts a build’s own capacity, and each share of a mix', () => {
  const countFor = (service, payload) => {
    const situation = { service, site: 'default', interval: 1, current: 1, ready: 1, demand: 0 };
    return decide(undefined, { payload }, situation, {}, 0).decision.after;
  };
  const capacities = [undefined, '50/s'];
  assert.equal(countFor(serviceWith('green', { capacities }), 100), 2);
  assert.equal(countFor(serviceWith({ blue: 90, green: 10 }), 100), 6);
});

test('HAProxy’s weights are relative to each host, and none is zero', () => {
  const on = (id, host, weight) => ({ id, host, weight, state: 'ready', hostAddress: '192.0.2.1' });
  const instances = [on('old', 'a', 100), on('new', 'a', 100), on('alone', 'b', 7), on('x', 'c'), on('y', 'c')];
  const weights = new Map(Object.entries({ old: 0, new: 2, alone: 0, x: 1, y: 2 }));
  assert.deepEqual(
    forwardedWeights(instances, weights).map(([{ id }, weight]) => [id, weight]),
    [
      ['old', 1],
      ['new', 100],
      ['alone', 100],
      ['x', 50],
      ['y', 100],
    ],
  );
});

const nameOf = fc.constantFrom(...NAMES);
const mixes = fc.dictionary(nameOf, fc.integer({ min: 1, max: 100 }), { minKeys: 1, noNullPrototype: true });
const capacityLists = fc.array(fc.option(fc.constantFrom(5, 20, 33), { nil: undefined }), { maxLength: 3 });

test('the count that a mix is sized for overloads none of its builds', () => {
  const property = fc.property(mixes, capacityLists, fc.nat(2000), (use, capacities, load) => {
    const mix = mixOf(serviceWith(use, { capacities }), 1);
    const given = apportionMix(mix, instancesForMix(mix, load));
    return mix.every(({ traffic, capacity }, at) => given[at] * capacity >= traffic * load - 1e-6);
  });
  fc.assert(property, { seed: 9, numRuns: 200 });
});
