import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { figureOf, withSample } from '../../fleet/state/profiles.ts';
import { choose } from '../../lib/optimizer/choice/choose.ts';
import { estimate, rankByEstimate } from '../../lib/optimizer/choice/estimate.ts';

const MIB = 2 ** 20;
const measured = (median) => ({ figure: { median, samples: 9 } });

/** `evidence` is by host. */
function option(goal, build, evidence, changes = {}) {
  const hosts = Object.entries(evidence).map(([name, { room = 99, ...known }]) => {
    const cost = estimate(goal, known);
    return { name, total: 0, own: 0, spare: 0, room, limit: 'is full', estimate: cost, rank: rankByEstimate(cost) };
  });
  return { build, running: 0, spare: 0, hosts, estimate: hosts[0].estimate, ...changes };
}

function ask(goal, count, given, changes = {}, state = undefined) {
  const options = Object.entries(given).map(([build, [evidence, more]]) => option(goal, build, evidence, more));
  return choose(state, { goal, count, builds: Object.keys(given), options, now: 0, ...changes });
}

const countsOf = ({ shares }) => Object.fromEntries(shares.filter((s) => s.count).map((s) => [s.build, s.count]));
const missing = (size, boot) => ({ ...measured(boot), missing: { size, speed: 1.25e6 } });

test('the fastest start counts the pull, and gives the figures', () => {
  const small = [{ a: missing(1e6, 400), b: missing(1e6, 400) }];
  const fresh = ask('fastest-start', 1, { large: [{ a: missing(50e6, 300) }], small });
  assert.equal(
    fresh.reason,
    'Fastest start: adds 1 of small on a at 1.2 s (pull 800 ms for 0.95 MiB at 10 Mbit/s, boot 400 ms), ' +
      'against large on a at 40.3 s (pull 40 s for 47.7 MiB at 10 Mbit/s, boot 300 ms). Runs 1 small.',
  );
  const cached = ask('fastest-start', 3, {
    small,
    large: [{ a: missing(50e6, 300), b: { ...measured(300), room: 2 } }],
  });
  assert.deepEqual(countsOf(cached), { large: 2, small: 1 });
  assert.match(cached.reason, /adds 2 of large on b at 300 ms \(no pull, boot 300 ms\)/);
});

test('a warm instance is the fastest start, whatever its build', () => {
  const choice = ask('fastest-start', 2, { quick: [{ a: measured(50) }], slow: [{ a: measured(900) }, { spare: 1 }] });
  assert.deepEqual(countsOf(choice), { slow: 1, quick: 1 });
});

test('a build with no profile gets one of the new instances, and a failed one none', () => {
  const known = [{ a: measured(50 * MIB) }, { running: 1 }];
  assert.deepEqual(countsOf(ask('least-memory', 5, { known, novel: [{ a: {} }] })), { known: 4, novel: 1 });
  assert.deepEqual(countsOf(ask('least-memory', 5, { known, novel: [{ a: {} }, { hasFailed: true }] })), { known: 5 });
  assert.deepEqual(countsOf(ask('least-memory', 3, { first: [{ a: {} }], second: [{ a: {} }] })), { first: 3 });
});

test('the base is of its own build, and what that has no room for goes to the quickest starter', () => {
  const base = { build: 'steady', count: 3, host: 'core' };
  const edge = { core: measured(50), edge: measured(50) };
  const choice = ask(
    'fastest-start',
    5,
    { steady: [{ core: { ...measured(900), room: 2 } }], quick: [edge] },
    { base },
  );
  assert.deepEqual(choice.shares, [
    { ...base, count: 2 },
    { build: 'quick', count: 3 },
  ]);
  assert.match(
    choice.reason,
    /adds 3 of quick on edge .* Passed over for steady: core is full\. Runs 2 steady as the base on core, 3 quick\.$/,
  );
});

test('shares always add up to the count, and what runs stays unless the count falls', async () => {
  const anyOption = fc.tuple(
    fc.record({
      a: fc.record({
        room: fc.nat(3),
        figure: fc.option(fc.record({ median: fc.nat(99), samples: fc.constant(9) }), { nil: undefined }),
      }),
    }),
    fc.record({ running: fc.nat(4), spare: fc.nat(2), hasFailed: fc.boolean() }),
  );
  const builds = fc.record({ x: anyOption, y: anyOption, z: anyOption });
  const goals = fc.constantFrom('fastest-start', 'least-cpu');
  const property = fc.property(goals, fc.nat(14), builds, fc.nat(3), (goal, count, given, onCore) => {
    const { shares } = ask(goal, count, given, { base: onCore ? { build: 'x', count: onCore } : undefined });
    const total = (some) => some.reduce((sum, share) => sum + share.count, 0);
    assert.equal(total(shares), count);
    assert.ok(shares.every((share) => share.count >= 0));
    const running = Object.entries(given).map(([build, [, more]]) => ({ build, count: more.running }));
    if (count < total(running) + onCore) return;
    for (const each of running) assert.ok(total(shares.filter(({ build }) => build === each.build)) >= each.count);
  });
  await fc.assert(property, { seed: 3, numRuns: 2000 });
});

/** Six hours of decisions. Only a build that runs is measured: 30% off at random, and one time in 16 tenfold. */
function replacementsOver(truth, noise) {
  const samples = { x: [], y: [] };
  const log = [];
  let counts = { x: 4 };
  let state;
  let draws = 0;
  for (let now = 0; now < 6 * 3_600_000; now += 30_000) {
    for (const build of Object.keys(counts).flatMap((each) => [each, each, each])) {
      const draw = noise[draws++ % noise.length];
      const value = truth(build, counts) * (0.7 + (0.6 * (draw >> 4)) / 255) * (draw % 16 === 0 ? 10 : 1);
      samples[build] = withSample(samples[build], value);
    }
    const given = (build) => [{ a: { figure: figureOf(samples[build]) } }, { running: counts[build] ?? 0 }];
    const choice = ask('lowest-latency', 4, { x: given('x'), y: given('y') }, { now }, state);
    if (countsOf(choice).x !== counts.x) log.push(countsOf(choice));
    [state, counts] = [choice.state, countsOf(choice)];
  }
  return log;
}

const anyNoise = fc.integer().map((seed) => fc.sample(fc.noBias(fc.nat(4095)), { seed, numRuns: 1009 }));

test('with noisy profiles, equal builds are never swapped after the trial, and a better one wins once', async () => {
  const property = fc.property(anyNoise, (noise) => {
    assert.deepEqual(
      replacementsOver(() => 10, noise),
      [{ x: 3, y: 1 }],
    );
    assert.deepEqual(
      replacementsOver((build) => (build === 'x' ? 10 : 5), noise),
      [{ x: 3, y: 1 }, { y: 4 }],
    );
    assert.deepEqual(
      replacementsOver((build) => (build === 'x' ? 10 : 20), noise),
      [{ x: 3, y: 1 }, { x: 4 }],
    );
  });
  await fc.assert(property, { seed: 5, numRuns: 25 });
});

test('builds that look good only with little load settle too', async () => {
  const property = fc.property(anyNoise, (noise) => {
    const log = replacementsOver((build, counts) => 10 * counts[build], noise);
    assert.ok(log.length <= 3, JSON.stringify(log));
  });
  await fc.assert(property, { seed: 6, numRuns: 10 });
});
