import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createHpa } from '../../evaluation/backtest/hpa.ts';
import { POLICY_NAMES } from '../../evaluation/backtest/result.ts';
import { runBacktest } from '../../evaluation/backtest/run.ts';
import { InstancePool } from '../../evaluation/backtest/simulation.ts';
import { paperCycle } from '../../evaluation/experiment/load.ts';
import { createAuto } from '../../lib/forecast/auto.ts';
import { createEma } from '../../lib/forecast/ema.ts';
import { createSarima, parseSarimaOrder } from '../../lib/forecast/sarima.ts';
import { poisson, seeded } from '../support/random.ts';

const predictors = {
  auto: createAuto(),
  ema: createEma(3),
  sarima: createSarima(parseSarimaOrder('0,1,0', '0,1,0,10')),
};

function backtest(demands, policies, { sweep = false, ...changes } = {}) {
  return runBacktest({
    trace: { rows: demands.map((demand) => ({ demand })), notes: [] },
    policies,
    sweep,
    settings: { predictors, goal: 0.01, factor: 1, target: 0.8 },
    conditions: { capacity: 20, interval: 30, startup: 0, warm: 0, max: Infinity, firstScored: 0, ...changes },
  });
}

function daysOf(length) {
  const random = seeded(2);
  return Array.from({ length }, (_, row) => poisson(150 + 120 * Math.sin((row * Math.PI) / 360), random));
}

test('a small trace scores as worked out by hand, and a gap holds the count and is not scored', async () => {
  // EMA(3): 40, 70; the gap is filled with 70; then 35.
  const [ema, oracle] = (await backtest([40, 100, null, 0, 20], ['ema', 'oracle'], { interval: 1800 })).runs;
  assert.deepEqual([...ema.counts], [1, 2, 4, 4, 2]);
  assert.deepEqual(ema.score, { unserved: 80 / 160, instanceHours: 4.5, warmHours: 0, cost: 9 / 9, changes: 2 });
  assert.deepEqual([[...oracle.counts], oracle.score.unserved, oracle.score.cost], [[2, 5, 1, 1, 1], 0, 1]);
});

test('on the paper’s cycle, auto is the oracle from the fifth cycle on, also when starts take an interval', async () => {
  for (const startup of [0, 30]) {
    const [auto, oracle] = (await backtest([...paperCycle(102)], ['auto', 'oracle'], { startup, firstScored: 40 }))
      .runs;
    assert.deepEqual(auto.counts.slice(40), oracle.counts.slice(40));
    assert.equal(auto.score.unserved, 0);
  }
});

test('changing a trace’s future never changes a plan’s past', async () => {
  const rows = fc.array(fc.option(fc.oneof(fc.nat(60), fc.nat(2000)), { freq: 12 }), { maxLength: 50, size: 'max' });
  const fleet = fc.record({ startup: fc.constantFrom(0, 20, 70), warm: fc.nat(2), max: fc.constantFrom(9, Infinity) });
  const causal = POLICY_NAMES.filter((name) => name !== 'oracle');
  const property = fc.asyncProperty(rows, rows, rows, fleet, async (past, one, other, changes) => {
    const columnsOf = async (future) => {
      const { runs, sweep } = await backtest([...past, ...future, 0], causal, { sweep: true, ...changes });
      // The row that follows the past is decided on the past alone, so it is compared too.
      return new Map(
        [...runs, ...sweep].map(({ policy, words, counts }) => [
          `${policy} ${words}`,
          counts.slice(0, past.length + 1),
        ]),
      );
    };
    const [first, second] = [await columnsOf(one), await columnsOf(other)];
    const shared = [...first.keys()].filter((name) => second.has(name));
    assert.ok(shared.length > 200);
    for (const name of shared) assert.deepEqual(first.get(name), second.get(name), name);
  });
  await fc.assert(property, { seed: 13, numRuns: 40 });
});

test('a sweep takes each policy from over 5% unserved to none, at 30 to 100 settings, and auto meets its goal', async () => {
  const { runs, sweep } = await backtest(daysOf(3000), POLICY_NAMES, { sweep: true, capacity: 14, firstScored: 750 });
  for (const [policy, own] of Map.groupBy(sweep, (run) => run.policy)) {
    assert.ok(
      own.length >= 30 && own.length <= 100 && new Set(own.map(({ setting }) => setting)).size === own.length,
      policy,
    );
    assert.ok(own[0].score.unserved > 0.05, `${policy} begins at ${own[0].score.unserved}`);
    assert.equal(own.at(-1).score.unserved, 0, policy);
    assert.ok(own.every(({ counts }) => counts.every((count) => count >= 1)));
  }
  const [auto, hpa] = ['auto', 'hpa'].map((name) => runs.find(({ policy }) => policy === name).score);
  assert.ok(auto.unserved <= 0.01 && auto.cost < hpa.cost, JSON.stringify([auto, hpa]));
});

test('an instance serves only once it has started, unless it was warm', () => {
  const readyOf = (supply, counts) => counts.map((count, row) => supply.run(row, count));
  assert.deepEqual(readyOf(new InstancePool(1.5, 0, Infinity), [1, 5, 5, 5, 2, 4]), [1, 1, 3, 5, 2, 2]);
  assert.deepEqual(readyOf(new InstancePool(2, 0, Infinity), [5, 2, 2]), [1, 1, 2]);
  // The pool of two is spent in the second row, and takes two more to refill.
  assert.deepEqual(readyOf(new InstancePool(2, 2, Infinity), [1, 3, 5, 5, 5, 7]), [1, 3, 3, 5, 5, 7]);
  assert.deepEqual(readyOf(new InstancePool(2, 2, 3), [3, 1, 3]), [3, 1, 3]);
});

test('hpa keeps Kubernetes’ tolerance, five-minute window and limit on growth', () => {
  const countsOf = (demands, interval, start) => {
    const hpa = createHpa({ target: 0.5, capacity: 20, interval, max: Infinity });
    let count = start;
    return demands.map((demand, row) => (count = hpa(demand, count, row * interval)));
  };
  assert.deepEqual(countsOf([109, 91, 111], 60, 10), [10, 10, 12]);
  assert.deepEqual(countsOf([100, 20, 50, 20, 20, 20, 20, 20], 60, 10), [10, 10, 10, 10, 10, 5, 5, 2]);
  assert.deepEqual(countsOf([900, 900, 900, 900], 15, 1), [5, 10, 20, 40]);
  assert.deepEqual(countsOf([900, 900, 900, 900], 5, 1), [5, 5, 5, 10]);
  assert.deepEqual(countsOf([900, 900], 60, 1), [40, 90]);
});

test('under auto, demand that hovers 5% around a threshold for 60 intervals changes the count at most once', async () => {
  const hovering = fc.array(fc.integer({ min: 95, max: 105 }), { minLength: 60, maxLength: 60 });
  const property = fc.asyncProperty(fc.noBias(hovering), async (demands) => {
    // The first row has one instance, whatever the demand.
    const [{ score }] = (await backtest(demands, ['auto'], { firstScored: 2 })).runs;
    assert.ok(score.changes <= 1, `${score.changes} changes`);
  });
  const slowSwing = Array.from({ length: 60 }, (_, i) => 100 + 5 * Math.sin(i / 4));
  const seesaw = Array.from({ length: 60 }, (_, i) => (i % 2 ? 95 : 105));
  await fc.assert(property, { seed: 14, examples: [[slowSwing], [seesaw]] });
});

test('one spike or step does not leave auto at its maximum, or far above the need', async () => {
  const random = seeded(4);
  const countsFor = async (meanAt, changes) => {
    const demands = Array.from({ length: 2000 }, (_, row) => poisson(meanAt(row), random));
    return (await backtest(demands, ['auto'], changes)).runs[0].counts;
  };
  const afterSpike = await countsFor((row) => (row === 100 ? 1000 : 60), { max: 10 });
  assert.ok(Math.max(...afterSpike.slice(1500)) <= 5, String(afterSpike.at(-1)));
  const afterStep = await countsFor((row) => (row < 40 ? 200 : 2000), { capacity: 100 });
  assert.ok(Math.max(...afterStep) <= 35, `21 are needed, not ${Math.max(...afterStep)}`);
});
