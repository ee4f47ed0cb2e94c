import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { learnedSchema, rationSchema } from '../../lib/model/load.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { LoadMeter } from '../../lib/optimizer/load/meter.ts';
import { slotsForArrivals, slotsForBacklog } from '../../lib/optimizer/load/queueing.ts';

const QUICK = { startMs: 200 };
const ONE_AT_A_TIME = { concurrency: 1, handled: 1, serviceMs: 2000, rate: 0.5 };
const IDLE = {
  ready: 1,
  inFlight: 0,
  queued: 0,
  rate: 0,
  usualRate: 0,
  offered: 0,
  isSuspect: false,
  mostOfUse: Infinity,
  cpu: 0,
};

function facts(load, { terms = QUICK, ...changes } = {}) {
  const service = { name: 'web', replicas: { min: 1, max: 20 } };
  const following = { load: { ...IDLE, learned: ONE_AT_A_TIME, backlog: load.inFlight ?? 0, ...load }, terms };
  return { service, site: 'default', interval: 30, current: 1, ready: 1, demand: 0, following, ...changes };
}
const onLoad = (...situation) => decide(undefined, { isLoad: true }, facts(...situation), {}, 0).decision;

test('Erlang’s formula gives the textbook count of slots', () => {
  // With 10 erlangs, 16 servers leave 5.7% waiting and 17 leave 3.1%. The square-root rule gives 10,000 + 174 for 5%.
  assert.deepEqual([slotsForArrivals(10, 0, 0.06), slotsForArrivals(10, 0, 0.05)], [16, 17]);
  assert.ok(Math.abs(slotsForArrivals(10_000, 0, 0.05) - 10_174) <= 2);
});

test('a backlog of long requests needs a slot each, and one of short requests only enough to clear it', () => {
  assert.deepEqual([slotsForBacklog(0, 1), slotsForBacklog(7, 0.01), slotsForBacklog(100, 20)], [0, 7, 5]);
});

test('each rule gives its reason', () => {
  assert.equal(onLoad({}).reason, 'No request is waiting. Raised to the minimum of 1.');
  assert.match(
    onLoad({ inFlight: 4, queued: 3 }).reason,
    /^A backlog of 4 requests in flight, 3 of them queued, at 0.5\/s each needs 4\.$/,
  );
  assert.match(onLoad({ inFlight: 90, queued: 89 }).reason, /Capped at the maximum of 20\.$/);
  assert.match(onLoad({ inFlight: 9, mostOfUse: 3 }).reason, /Goes to 3 first, to see whether more instances help\.$/);
  assert.match(onLoad({ inFlight: 1, cpu: 1 }).reason, /^The CPU of 1 full instance needs 2\.$/);
  const stalled = onLoad({ inFlight: 9, learned: { ...ONE_AT_A_TIME, ceiling: 2 } }, { current: 5 });
  assert.equal(stalled.after, 2);
  assert.match(stalled.reason, /More than 2 answered no more requests/);
});

test('a program that spins with no clients gets no second instance', () => {
  assert.equal(onLoad({ cpu: 1 }).after, 1);
});

test('a forecast buys head-room only where a start is too slow for a backlog, and outlasts the next load', () => {
  const counts = [QUICK, { startMs: 30_000 }].map((terms) => {
    const { state } = decide(undefined, { payload: 150 }, facts({}, { terms }), {}, 0);
    return decide(state, { isLoad: true }, facts({}, { terms }), {}, 3_600_000).decision.after;
  });
  assert.deepEqual(counts, [1, slotsForArrivals(10, 0.5, 0.01)]);
});

test('a load neither wakes a service nor keeps an instance at a site that has no clients', () => {
  assert.equal(onLoad({ inFlight: 5 }, { asleep: true, current: 0 }).after, 0);
  const elsewhere = {
    service: { name: 'web', replicas: { min: 0, max: 9 } },
    atSite: { keepsAwake: false },
    current: 0,
  };
  const afterForecast = (payload) =>
    decide(undefined, { payload }, facts({ ready: 0 }, elsewhere), {}, 0).decision.after;
  assert.deepEqual([afterForecast(0.1), afterForecast(4)], [0, 1]);
});

test('connections that stay open, such as WebSockets, are not taken for a queue', () => {
  const meter = new LoadMeter(0);
  for (let second = 1; second <= 600; second++) {
    const [open, answered] = [second, second % 3];
    const instance = { id: 'a', inFlight: open, busy: open, answered, servedMs: 5 * answered };
    meter.report('host', { spanMs: 1000, queued: 0, instances: [instance] });
    assert.equal(meter.read(1, QUICK, second * 1000).isSuspect, false);
    assert.equal(meter.ration(QUICK), undefined);
  }
});

test('a learned limit is lifted while connections that stay open would use it up, and they are no backlog', () => {
  const meter = new LoadMeter(0);
  let now = 0;
  const report = (inFlight, answered, eachMs) => {
    const instance = { id: 'a', inFlight, busy: inFlight, answered, servedMs: answered * eachMs };
    meter.report('host', { spanMs: 1000, queued: 0, instances: [instance] });
    now += 1000;
    return meter.read(1, QUICK, now);
  };
  for (const held of [1, 2, 10]) for (let second = 0; second < 20; second++) report(held, 20, 50 * held);
  assert.equal(meter.ration(QUICK).limit, 5);
  const loads = [1, 2, 3].map(() => report(100, 2, 50));
  assert.ok(loads[2].inFlight <= 1);
  assert.equal(meter.ration(QUICK), undefined);
  report(0, 2, 50);
  assert.equal(meter.ration(QUICK).limit, 5);
});

test('one stream, or idle connections where requests are not seen, do not make requests seem to take longer', () => {
  for (const idle of [
    { inFlight: 1, busy: 1, answered: 0, servedMs: 0, idleMs: 0 },
    { inFlight: 30, busy: 30, answered: 0 },
  ]) {
    const meter = new LoadMeter(0);
    let now = 0;
    const report = (instance) => {
      meter.report('host', { spanMs: 1000, queued: 0, instances: [{ id: 'a', ...instance }] });
      now += 1000;
      return meter.read(1, QUICK, now);
    };
    for (const held of [10, 2, 1])
      for (let second = 0; second < 30; second++)
        report({ inFlight: held, busy: held, answered: 20, servedMs: 1000 * held });
    for (let second = 0; second < 3600; second++) assert.ok(report(idle).backlog <= 1);
    const { learned } = report({
      inFlight: 0,
      busy: 0.5,
      answered: 1,
      servedMs: idle.servedMs === 0 ? 3_600_000 : undefined,
    });
    assert.ok(learned.rate > 4, JSON.stringify(learned));
  }
});

test('a trial waits for the answers to be judged by, so that one which does not help is called so', () => {
  const meter = new LoadMeter(0);
  const terms = { ...QUICK, responseMs: 300 };
  let [ready, load] = [1, undefined];
  for (const idleAt of [0, 59_000]) meter.read(ready, terms, idleAt);
  for (let second = 60; second < 90 && !load?.learned.ceiling; second++) {
    const each = { inFlight: 30 / ready, busy: 30 / ready, answered: 18 / ready, servedMs: 30_000 / ready, idleMs: 0 };
    const instances = ['a', 'b'].slice(0, ready).map((id) => ({ id, ...each }));
    meter.report('host', { spanMs: 1000, queued: 0, instances });
    load = meter.read(ready, terms, second * 1000);
    if (load.isSuspect) ready = 2;
  }
  assert.equal(load.learned.ceiling, 1);
});

test('whatever hosts report, the count is whole and within its limits, and what is learned can be sent', () => {
  const count = fc.oneof(fc.constant(0), fc.nat(5), fc.nat(5000));
  const instance = fc.record(
    {
      id: fc.constantFrom('a', 'b'),
      inFlight: count,
      busy: count,
      answered: count,
      servedMs: fc.nat(1e6),
    },
    { requiredKeys: ['id', 'inFlight', 'busy', 'answered'] },
  );
  const report = fc.record({ spanMs: fc.nat(3000), queued: count, instances: fc.array(instance, { maxLength: 3 }) });
  const step = fc.record({
    host: fc.constantFrom('x', 'y'),
    report,
    ready: fc.nat(4),
    cpu: fc.nat(2),
    ms: fc.nat(2000),
  });
  const terms = fc.record(
    { startMs: fc.nat(60_000), responseMs: fc.integer({ min: 1, max: 9000 }) },
    { requiredKeys: ['startMs'] },
  );
  const property = fc.property(fc.array(step, { maxLength: 60, size: 'max' }), terms, (steps, terms) => {
    const meter = new LoadMeter(0);
    let [state, current, now] = [undefined, 1, 0];
    for (const { host, report, ready, cpu, ms } of steps) {
      now += ms;
      meter.report(host, report);
      meter.reportCpu(host, cpu);
      const load = meter.read(ready, terms, now);
      const decided = decide(state, { isLoad: true }, facts(load, { terms, current }), {}, now);
      [state, current] = [decided.state, decided.decision.after];
      assert.ok(Number.isInteger(current) && current >= 1 && current <= 20);
      assert.doesNotMatch(decided.decision.reason, /NaN|Infinity|undefined/);
      learnedSchema.parse(load.learned);
      rationSchema.optional().parse(meter.ration(terms));
    }
  });
  fc.assert(property, { seed: 21, numRuns: 200 });
});
