import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { flowDecision } from '../../lib/optimizer/override.ts';

const DAMPED = { damping: DEFAULT_DAMPING };
function situation(changes = {}) {
  const service = { name: 'web', capacity: 20, replicas: { min: 1, max: 20 } };
  return {
    service,
    site: 'default',
    interval: 30,
    current: 1,
    ready: 1,
    demand: 60,

    ...changes,
  };
}
const once = (payload, changes, policy = {}) => decide(undefined, { payload }, situation(changes), policy, 0).decision;

/** The count after each forecast, 30 s apart. */
function counts(forecasts, policy, start) {
  let state;
  let current = start;
  return forecasts.map((payload, i) => {
    const outcome = decide(state, { payload }, situation({ current }), policy, i * 30_000);
    ({ state } = outcome);
    current = outcome.decision.after;
    return current;
  });
}

test('the count is the forecast over the capacity, rounded up, within the limits', () => {
  assert.deepEqual(
    [0, 20, 21, 100, 100.00000000000001, '100', 5000].map((f) => once(f).after),
    [1, 1, 2, 5, 5, 5, 20],
  );
  assert.equal(once(100).reason, 'Forecast 100 needs 5 at 20 each.');
  assert.match(once(5000).reason, /needs 250 .* Capped at the maximum of 20\./);
  assert.match(once(0).reason, /Raised to the minimum of 1\./);
});

test('a capacity given as a rate is scaled to the interval', () => {
  assert.equal(once(601, { service: { name: 'web', capacity: '10/s', replicas: { min: 0, max: 9 } } }).after, 3);
});

test('a base count on the core host is a floor', () => {
  const decision = once(0, {}, { core: { host: 'core', count: 2 } });
  assert.match(decision.reason, /Raised to the core base of 2\./);
});

test('demand that hovers 5% around a threshold for 60 intervals changes the count at most once', async () => {
  const hovering = fc.array(fc.double({ min: 95, max: 105, noNaN: true }), { minLength: 60, maxLength: 60 });
  const slowSwing = Array.from({ length: 60 }, (_, i) => 100 + 5 * Math.sin(i / 4));
  const property = fc.property(hovering, fc.constantFrom(5, 6), (forecasts, start) => {
    const series = [start, ...counts(forecasts, DAMPED, start)];
    assert.ok(series.filter((count, i) => i > 0 && count !== series[i - 1]).length <= 1);
  });
  await fc.assert(property, { seed: 3, examples: [[slowSwing, 5]] });
});

test('demand that triples just after a scale-down grows the count at once', () => {
  assert.deepEqual(counts([100, 40, 40, 40, 40, 120], DAMPED, 5), [5, 5, 5, 5, 2, 6]);
});

test('without damping the count follows the forecast down at once', () => {
  assert.deepEqual(counts([100, 20, 100], {}, 1), [5, 1, 5]);
});

test('after a restart, damping holds the count that it finds, and says so', () => {
  const { after, reason } = once(20, { current: 7 }, DAMPED);
  assert.equal(after, 7);
  assert.match(reason, /Damping keeps 7 for 120 s more/);
});

test('a clock that steps back an hour does not hold a count for an hour', () => {
  const step = (state, payload, now) => decide(state, { payload }, situation({ current: 5 }), DAMPED, now);
  const { state } = step(step(undefined, 100, 3_600_000).state, 20, 0);
  assert.equal(step(state, 20, 120_000).decision.after, 1);
});

for (const [payload, why] of [
  [Number.NaN, /was NaN, not a number/],
  ['lots', /was "lots", not a number/],
  ['', /was "", not a number/],
  [null, /was empty, not a number/],
  [[100], /was a list, not a number/],
  [undefined, /was missing/],
  [-5, /was negative \(-5\)/],
  [1e12, /implausibly large \(1e\+12\)/],
  [Infinity, /implausibly large/],
]) {
  test(`a forecast of ${JSON.stringify(payload)} (${why.source}) falls back to observed demand`, () => {
    const { after, forecast, reason } = once(payload);
    assert.deepEqual({ after, forecast }, { after: 3, forecast: null });
    assert.match(reason, why);
    assert.match(reason, /so observed demand 60 needs 3/);
  });
}

test('with neither a forecast nor a count, the target is held', () => {
  const { after, reason } = once('lots', { demand: null, current: 7 });
  assert.equal(after, 7);
  assert.match(reason, /there is none\. Holds at 7/);
});

test('whatever a predictor sends, the count is whole, within the limits, never under need, and has a reason', async () => {
  const payloads = fc.array(fc.oneof(fc.double(), fc.nat(600), fc.anything()), { maxLength: 20 });
  const property = fc.property(payloads, fc.nat(40), (forecasts, start) => {
    const plain = counts(forecasts, {}, start);
    for (const [i, count] of counts(forecasts, DAMPED, start).entries()) {
      assert.ok(Number.isInteger(count) && count >= plain[i] && plain[i] >= 1 && count <= 20);
      assert.match(once(forecasts[i]).reason, /needs \d+/);
    }
  });
  await fc.assert(property, { seed: 4 });
});

test('a reason never rounds a need away', () => {
  assert.match(once(100.001).reason, /^Forecast 100\.01 needs 6/);
});

const sleeper = { name: 'web', capacity: 20, replicas: { min: 0, max: 9, idle: 60 } };

test('no forecast stops a service that is awake, or starts one that sleeps', () => {
  const awake = once(0, { service: sleeper, demand: 0 });
  assert.deepEqual([awake.after, awake.reason.match(/Keeps .*? s\./)[0]], [1, 'Keeps 1 until it is unused for 60 s.']);
  const peak = { peaks: [{ count: 5, time: 0 }] };
  const asleep = decide(peak, { payload: 100 }, situation({ service: sleeper, current: 0, asleep: true }), DAMPED, 1);
  assert.deepEqual([asleep.decision.after, asleep.state], [0, undefined]);
});

test('a decision that a wake-up or a stop has overtaken undoes neither, but a count asked for outright does', () => {
  const [awake, asleep] = [situation({ service: sleeper }), situation({ service: sleeper, current: 0, asleep: true })];
  const proposedBy = (earlier) => decide(undefined, { payload: 60 }, earlier, {}, 0).decision;
  assert.equal(flowDecision(0, proposedBy(asleep), awake, 1).after, 1);
  assert.equal(flowDecision(3, proposedBy(awake), asleep, 1).after, 0);
  assert.equal(flowDecision(3, undefined, asleep, 1).after, 3);
});

test('a burst adds instances, never removes any, and is held by damping', () => {
  const burst = (demand, current, policy) => decide(undefined, { burst: demand }, situation({ current }), policy, 0);
  const { decision, state } = burst(100, 1, DAMPED);
  assert.deepEqual([decision.after, decision.forecast], [5, null]);
  assert.match(decision.reason, /^A burst of 100 needs 5 at 20 each\./);
  assert.equal(decide(state, { payload: 20 }, situation({ current: 5 }), DAMPED, 1000).decision.after, 5);
  assert.equal(burst(100, 8, {}).decision.after, 8);
});
