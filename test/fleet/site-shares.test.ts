import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { canonicalNetwork } from '../../fleet/control/sites.ts';
import { attribute } from '../../fleet/demand/client-counts.ts';
import { Routing } from '../../fleet/dns/routing.ts';
import { allocate, apportion } from '../../fleet/scheduler/allocate.ts';
import { siteRoutesOf } from '../../fleet/scheduler/site-routes.ts';
import { SiteMap } from '../../fleet/state/site-map.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { sum } from '../../lib/support/counts.ts';

// "constructor" is a valid name, and every plain object has one.
const SITES = new SiteMap([
  { name: 'constructor', networks: [], fallback: [] },
  { name: 'north', networks: [], fallback: ['south'] },
  { name: 'south', networks: [], fallback: [] },
]);
const factsOf = (given) =>
  SITES.names.map((site, at) => {
    const { wanted = 0, holds = 0, running = 0 } = given[at] ?? {};
    return { site, fallbacks: SITES.fallbacksOf(site), wanted, holds, running, pooled: 0, hasHosts: holds > 0 };
  });
const fleets = fc
  .array(fc.record({ wanted: fc.nat(8), holds: fc.nat(10), running: fc.nat(3) }), { maxLength: 4 })
  .map(factsOf);
const limits = fc
  .tuple(fc.nat(6), fc.nat(20), fc.nat(3))
  .map(([min, more, warm]) => ({ min, max: min + more + 1, warm }));
const check = (...parts) => fc.assert(fc.property(...parts), { seed: 1, numRuns: 500 });

test('shares add up, leave out nobody while there is enough, and never pass what was asked for', () => {
  return check(fc.nat(40), fc.array(fc.nat(12), { minLength: 1 }), (total, weights) => {
    fc.pre(sum(weights) > 0);
    const shares = apportion(total, weights);
    assert.equal(sum(shares), total);
    const isEnough = total >= weights.filter(Boolean).length;
    for (const [at, share] of shares.entries()) {
      if (isEnough) assert.equal(share > 0, weights[at] > 0);
      if (total <= sum(weights)) assert.ok(share <= weights[at]);
    }
  });
});

test('the limits hold over all sites, each serves itself first, and none is overfilled while another has room', () => {
  return check(fleets, limits, (facts, replicas) => {
    const allotted = allocate(facts, { replicas });
    const total = Math.min(Math.max(sum(facts.map(({ wanted }) => wanted)), replicas.min), replicas.max);
    assert.equal(sum(allotted.map(({ count }) => count)), total);
    assert.equal(sum(allotted.map(({ warm }) => warm)), Math.min(replicas.warm, replicas.max - total));
    for (const [at, { count, granted }] of allotted.entries()) {
      assert.ok(count >= Math.min(granted, facts[at].holds));
      if (total <= sum(facts.map(({ holds }) => holds))) assert.ok(count <= facts[at].holds);
    }
  });
});

test('what the minimum adds stays where it runs', () => {
  const facts = factsOf([{ holds: 9 }, { holds: 9 }, { holds: 9 }, { holds: 9, running: 5 }]);
  assert.deepEqual(
    allocate(facts, { replicas: { min: 2, max: 9 } }).map(({ count }) => count),
    [0, 0, 0, 2],
  );
});

test('once all is ready, no site is sent more than it runs; and clients are never sent to an empty one', () => {
  return check(fleets, limits, fc.array(fc.nat(4), { minLength: 4 }), (facts, replicas, some) => {
    const allotted = allocate(facts, { replicas });
    const settled = siteRoutesOf(allotted, new Map(allotted.map(({ site, count }) => [site, count])), SITES);
    for (const { site: server, count } of allotted) {
      const loads = allotted.map(
        ({ site, granted }) => granted * (new Map(Object.entries(settled.get(site).shares)).get(server) ?? 0),
      );
      assert.ok(sum(loads) <= count + 1e-9);
    }
    const ready = new Map(SITES.names.map((site, at) => [site, some[at]]));
    for (const { shares } of siteRoutesOf(allotted, ready, SITES).values()) {
      assert.ok(Math.abs(sum(Object.values(shares)) - 1) < 1e-9);
      assert.ok(sum(ready.values()) === 0 || Object.keys(shares).every((server) => ready.get(server) > 0));
    }
  });
});

test('an interval’s shares are the mean of those that held during it', () => {
  const routing = new Routing();
  routing.set('web', new Map([['north', { shares: { north: 1 } }]]), 0);
  routing.set('web', new Map([['north', { shares: { south: 1 } }]]), 250);
  assert.deepEqual(routing.takeMeans('web', 1000)('north'), { north: 0.25, south: 0.75 });
  assert.deepEqual(routing.takeMeans('web', 2000)('north'), { south: 1 });
});

/** The connections of north's and south's clients, when `share` of north's stay at home. */
function attributed(served, share, lookups, before) {
  const tallies = Object.entries(served).map(([site, count]) => [site, { count, uncounted: false, unheard: false }]);
  const found = attribute(new Map(tallies), [
    { site: 'north', shares: { north: share, south: 1 - share }, lookups: lookups[0], before: before[0] },
    { site: 'south', shares: { south: 1 }, lookups: lookups[1], before: before[1] },
  ]);
  return ['north', 'south'].map((site) => found.get(site).count);
}

for (const [scene, given, expected] of [
  ['sites that serve themselves', [{ north: 900, south: 5 }, 1, [1, 500], [0, 0]], [900, 5]],
  ['a cut-off site whose clients each look it up', [{ south: 130 }, 0, [100, 30], [0, 500]], [100, 30]],
  ['a cut-off site behind a cache', [{ south: 1000 }, 0, [0, 0], [900, 100]], [900, 100]],
  ['one lookup beside lasting connections', [{ south: 101 }, 0, [1, 0], [0, 100]], [2, 99]],
  ['a full site behind a cache', [{ north: 400, south: 700 }, 0.4, [0, 0], [500, 100]], [1000, 100]],
]) {
  test(`the connections of ${scene} are ${expected.join(' and ')}`, () => {
    assert.deepEqual(attributed(...given), expected);
  });
}

test('any text is a network in one spelling, or is refused in words', () => {
  const cidr = fc.tuple(fc.oneof(fc.ipV4Extended(), fc.ipV6(), fc.constantFrom('::', '10.0.0.0')), fc.nat(130));
  return check(
    fc.oneof(
      fc.string(),
      cidr.map((parts) => parts.join('/')),
    ),
    (text) => {
      let network;
      try {
        network = canonicalNetwork(text);
      } catch (error) {
        return error instanceof EdgetideError;
      }
      return canonicalNetwork(network) === network;
    },
  );
});
