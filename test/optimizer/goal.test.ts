import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { certainSpread } from '../../lib/model/spread.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { checkSpread } from '../../lib/optimizer/forecast-check.ts';
import { size } from '../../lib/optimizer/size.ts';
import { instancesWorthRunning } from '../../lib/optimizer/sizing.ts';
import { poisson, seeded } from '../support/random.ts';

const limits = { min: 1, max: 1000 };

/** Poisson demand around 100, with a forecast of 100 and the standard deviation that the predictor `claims`. */
function steer(goal, { claims = 10, readyOf = (count) => count } = {}) {
  const random = seeded(3);
  let [state, count, lost, all] = [undefined, 50, 0, 0];
  for (let row = 0; row < 4000; row++) {
    const demand = poisson(100, random);
    const ready = readyOf(count, demand);
    if (row >= 1000) [lost, all] = [lost + Math.max(demand - 2 * ready, 0), all + demand];
    const question = { load: 100, spread: checkSpread(claims, 100), capacity: 2, limits, current: count, now: row };
    ({ state, count } = size(state, { ...question, served: { demand, ready } }, { goal }));
  }
  return { unserved: lost / all, count };
}

for (const goal of [0.002, 0.01, 0.05]) {
  test(`head-room is steered to leave a little under ${goal * 100}% unserved`, () => {
    const { unserved } = steer(goal);
    assert.ok(unserved <= goal && unserved > goal / 2, `${unserved}`);
  });
}

test('the goal is met though the predictor is too sure or too unsure, or instances are late', () => {
  for (const trouble of [{ claims: 5 }, { claims: 25 }, { readyOf: (count) => count - 3 }]) {
    const { unserved } = steer(0.01, trouble);
    assert.ok(unserved <= 0.0105 && unserved > 0.005, `${unserved} with ${Object.keys(trouble)}`);
  }
});

test('demand that bursts served in time calls for no head-room', () => {
  const rescued = steer(0.01, { readyOf: (count, demand) => Math.max(count, Math.ceil(demand / 2)) });
  assert.ok(rescued.count < steer(0.01).count - 3);
});

test('an instance runs if it would be busy enough, and more head-room never means fewer', async () => {
  const even = { demands: [100, 200], chances: [1, 0] };
  // The ninth is busy 30% of the time, and the tenth 10%.
  assert.deepEqual(
    [3, 3.5, 9, 11, 1000].map((headRoom) => instancesWorthRunning(even, 20, headRoom)),
    [8, 9, 9, 10, 10],
  );
  const positive = (max) => fc.double({ min: 0.1, max, noNaN: true });
  const property = fc.property(
    positive(1e4),
    positive(1e3),
    positive(500),
    positive(100),
    positive(100),
    (load, deviation, capacity, a, b) => {
      const at = (headRoom) => instancesWorthRunning(checkSpread(deviation, load), capacity, 1 + headRoom);
      assert.ok(Number.isInteger(at(a)) && at(a) <= at(a + b));
    },
  );
  await fc.assert(property, { seed: 12, numRuns: 1000 });
});

const service = { name: 'web', capacity: 20, replicas: { min: 1, max: 20 } };
const situation = { service, site: 'default', interval: 30, current: 5, ready: 5, demand: 100 };
const decided = (input, changes) =>
  decide(undefined, input, { ...situation, ...changes }, { damping: DEFAULT_DAMPING }, 0).decision;

test('the reason names the goal, and a spread that is not one is left out and named', () => {
  assert.match(decided({ payload: 100, spread: 20 }).reason, /^Forecast 100 needs 6 at 20 each to leave 1% unserved/);
  const table = (demands, chances) => ({ demands, chances });
  for (const spread of [
    -1,
    Number.NaN,
    'wide',
    [],
    table([2, 1], [1, 0]),
    table([1, 2], [0, 1]),
    table([1], [1, 0]),
    table([1], [2]),
  ]) {
    const { after, reason } = decided({ payload: 100, spread });
    assert.deepEqual([after, /spread is not valid/.test(reason)], [5, true], JSON.stringify(spread));
  }
});

test('a fall that is certain is followed at once, but certain hovering is still not', () => {
  assert.equal(decided({ payload: 20, spread: certainSpread(20) }).after, 1);
  assert.equal(decided({ payload: 95, spread: certainSpread(95) }, { current: 6 }).after, 6);
});

test('a spread moves with a forecast that a later node has changed', () => {
  const spread = { demands: [90, 110], chances: [1, 0], around: 100 };
  assert.deepEqual([decided({ payload: 100, spread }).after, decided({ payload: 200, spread }).after], [6, 11]);
});
