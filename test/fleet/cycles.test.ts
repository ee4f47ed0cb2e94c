import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { outcomesIn } from '../../fleet/api/outcomes.ts';
import { gridOf, readSeries, readTimeline } from '../../fleet/api/timelines.ts';
import { Events } from '../../fleet/state/events.ts';
import { InstanceStore } from '../../fleet/state/instances.ts';
import { MIGRATIONS } from '../../fleet/state/store/migrations.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { MOST_SPANS, rangeAsked } from '../../lib/model/range.ts';
import { SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import { openDatabase } from '../../lib/support/database.ts';
import { settled, startBench } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

const web = { service: 'web', site: 'default' };
const span = (id, stage, from, to) => ({ id, host: 'a', build: 'main', stage, from, to });
const change = (time, before, after) => ({ ...web, time, before, after, demand: 1, forecast: 1, reason: 'Why not.' });

function openStore(t, dataDir = scratchDir()) {
  const store = new Store(dataDir);
  t.after(() => store.close());
  return store;
}

test('a range is the last 60 intervals unless it is given, and a wrong one is refused', () => {
  assert.deepEqual(rangeAsked({}, 3, 200_000), { from: 20_000, to: 200_000 });
  assert.deepEqual(rangeAsked({ to: 9000, last: 2 }, 3, 200_000), { from: 7000, to: 9000 });
  assert.throws(() => rangeAsked({ from: 5, to: 5 }, 3, 9), /does not start before it ends/);
  assert.throws(() => rangeAsked({ from: 5, last: 1 }, 3, 9), /both a start and a length/);
  assert.throws(() => rangeAsked({ from: 0 }, 3, 367 * 86_400_000), /limit of 366 days/);
});

test('a grid covers its range in whole intervals, and never has more points than were asked for', async () => {
  const [from, length] = [fc.nat(2e9), fc.integer({ min: 1, max: 2e9 })];
  const [interval, points] = [fc.constantFrom(0.2, 0.333, 3, 30, 86_400), fc.integer({ min: 2, max: 1000 })];
  const property = fc.property(from, length, interval, points, (from, length, interval, points) => {
    const { step, time } = gridOf({ from, to: from + length }, interval, points);
    assert.ok(time.length <= points && time[0] <= from && time.at(-1) + step >= from + length);
    assert.deepEqual([step % Math.round(interval * 1000), time[0] % step], [0, 0]);
  });
  await fc.assert(property, { seed: 7, numRuns: 300 });
});

test('a series keeps gaps apart from zeros, and a shortfall is not averaged away by a surplus', async (t) => {
  const store = openStore(t);
  const rows = [
    { demand: 100, capacity: 20, forecast: 20 },
    { demand: 20, capacity: 100, forecast: 100 },
    { demand: null, capacity: 20, forecast: null },
    { demand: 0, capacity: 20, forecast: 0 },
    { demand: 50 },
  ];
  for (const [index, { demand, ...supply }] of rows.entries()) {
    store.history.addSample({ ...web, time: index * 1000, interval: 1, demand });
    if (supply.capacity) store.cycles.addSupply({ ...web, time: index * 1000, ready: 1, desired: 2, ...supply });
  }
  for (const boot of [100, 9000, 300])
    store.history.addDeploy({ ...web, id: `${boot}`, time: 1, pull: 1, boot, probe: 2 });
  const read = (points) => readSeries(store.cycles, web, { from: 0, to: 6000 }, { interval: 1, points });

  const fine = await read(100);
  assert.deepEqual(fine.demand, [100, 20, null, 0, 50, null]);
  assert.deepEqual(fine.shortfall, [80, 0, null, 0, null, null]);
  const coarse = await read(4);
  assert.deepEqual([coarse.step, coarse.demand, coarse.capacity], [2000, [60, 0, 50], [60, 20, null]]);
  assert.deepEqual(coarse.shortfall, [40, 0, null]);
  for (const { summary } of [fine, coarse]) {
    assert.deepEqual(summary, { unserved: 80 / 120, forecastError: 160 / 120, startup: 303, starts: 3 });
  }
});

test('a change took until its count was reached, unless another came first', () => {
  const spans = [
    span('a', 'ready', 0, null),
    span('b', 'booting', 100, 400),
    span('b', 'ready', 400, 1000),
    span('b', 'draining', 1000, 1700),
  ];
  assert.deepEqual(outcomesIn(spans)(change(100, 1, 2), 1000, 2000), { kind: 'reached', took: 300 });
  assert.deepEqual(outcomesIn(spans)(change(100, 1, 3), 1000, 2000), { kind: 'overtaken', took: 900 });
  assert.deepEqual(outcomesIn(spans)(change(1000, 2, 1), undefined, 2000), { kind: 'reached', took: 700 });
  assert.deepEqual(outcomesIn(spans)(change(1000, 2, 1), undefined, 1500), { kind: 'open', took: 500 });
});

test('an outcome is at the first moment that has the count, as counting the spans at every moment finds', () => {
  const moment = fc.nat(20);
  const stage = fc.constantFrom('booting', 'ready', 'draining');
  // A span may end before it starts, if the clock stepped back.
  const someSpans = fc.array(fc.record({ stage, from: moment, to: fc.option(moment) }), { maxLength: 12 });
  const someChange = fc.record({ time: moment, before: fc.nat(4), after: fc.nat(4) });
  const agrees = (spans, decision, next, end) => {
    const { time, before, after } = decision;
    const countAt = (at, stages) =>
      spans.filter(({ stage, from, to }) => stages.includes(stage) && from <= at && (to === null || to > at)).length;
    const isReached = (at) =>
      after > before ? countAt(at, ['ready']) >= after : countAt(at, ['ready', 'draining']) <= after;
    const until = next ?? end;
    let at = time;
    while (at <= until && !isReached(at)) at++;
    const unreached = { kind: next === undefined ? 'open' : 'overtaken', took: until - time };
    const expected = at <= until ? { kind: 'reached', took: at - time } : unreached;
    assert.deepEqual(outcomesIn(spans)(decision, next, end), expected);
  };
  const property = fc.property(someSpans, someChange, fc.option(moment, { nil: undefined }), moment, agrees);
  fc.assert(property, { seed: 1, numRuns: 2000 });
});

test('an outcome is the same in every range that has its decision', (t) => {
  const { cycles, history } = openStore(t);
  for (const decision of [change(100, 0, 1), change(1000, 1, 3), change(2000, 3, 0)]) history.addDecision(decision);
  for (const each of [span('a', 'ready', 400, 2000), span('a', 'draining', 2000, 2700)]) cycles.addSpan(web, each);
  const outcomes = (from, to) =>
    readTimeline({ store: cycles, current: [], now: 9000 }, web, { from, to }, 'changes').decisions.map(
      (it) => it.outcome,
    );
  const whole = [
    { kind: 'reached', took: 300 },
    { kind: 'overtaken', took: 1000 },
    { kind: 'reached', took: 700 },
  ];
  assert.deepEqual(outcomes(0, 9000), whole);
  assert.deepEqual(
    [100, 1000, 2000].flatMap((time) => outcomes(time, time + 1)),
    whole,
  );
});

test('a timeline with too many spans starts later, and is whole from there', (t) => {
  const { cycles } = openStore(t);
  for (let index = 0; index < MOST_SPANS + 100; index++)
    cycles.addSpan(web, span(`i${index}`, 'ready', index, index + 3));
  const source = {
    store: cycles,
    current: [span('old', 'ready', 0, null), span('new', 'booting', 9999, null)],
    now: 1e4,
  };
  const { from, isCut, spans } = readTimeline(source, web, { from: 0, to: 5000 }, 'changes');
  assert.deepEqual([from, isCut, spans.length], [102, true, MOST_SPANS + 1]);
  assert.deepEqual(
    spans.filter((it) => it.from <= from).map(({ id }) => id),
    ['old', 'i100', 'i101', 'i102'],
  );
});

test('a store of format 5 opens whole: its decisions and its instances are on the timeline', (t) => {
  const dataDir = scratchDir();
  const old = openDatabase(join(dataDir, 'fleet.db'), MIGRATIONS.slice(0, 5));
  for (const decision of [change(10, 0, 1), change(20, 1, 1)]) {
    old.prepare("INSERT INTO decisions VALUES ('web', 'default', ?, ?)").run(decision.time, JSON.stringify(decision));
  }
  const reported = { ...web, id: 'a', host: 'a', build: 'main', state: 'ready', createdAt: 10, readyAt: 15 };
  old.prepare('INSERT INTO instances VALUES (?, ?)').run('a', JSON.stringify({ reported }));
  old.close();

  const store = openStore(t, dataDir);
  const source = {
    store: store.cycles,
    current: new InstanceStore(store, new Events(), SYSTEM_CLOCK).currentSpans('web'),
    now: 99,
  };
  const read = (which) => readTimeline(source, web, { from: 0, to: 99 }, which);
  assert.deepEqual(read('changes').spans, [span('a', 'ready', 15, null)]);
  assert.deepEqual(read('changes').decisions, [{ ...change(10, 0, 1), outcome: { kind: 'reached', took: 5 } }]);
  assert.equal(read('all').decisions.length, 2);
});

test('real instances leave an unbroken line of stages, through a restart, and capacity is stored', async (t) => {
  const bench = await startBench(t, { ttl: 0 });
  const began = Date.now();
  bench.fleet.interval = 0.2;
  await bench.fleet.apply(guestService());
  bench.scale(2);
  await settled(bench.fleet, 2);
  const everything = () => ({ from: began, to: Date.now() + 1 });
  await until('capacity is stored', () =>
    bench.fleet.store.cycles
      .steps(web, everything(), 200)
      .some(({ capacity, ready }) => capacity === 40 && ready === 2),
  );
  await bench.restartFleet();
  await until('the hosts are up', () => bench.fleet.hosts.settled);
  bench.scale(1);
  const [{ id: kept }] = await settled(bench.fleet, 1);

  const { store } = bench.fleet;
  const source = { store: store.cycles, current: bench.fleet.instances.currentSpans('web'), now: Date.now() };
  const { spans, decisions } = readTimeline(source, web, everything(), 'changes');
  const lives = Object.values(Object.groupBy(spans, ({ id }) => id));
  assert.equal(lives.length, 2);
  for (const life of lives) {
    // A process has nothing to pull, so that stage can be too short to keep.
    const stages = life.map(({ stage }) => stage).filter((stage) => stage !== 'pulling');
    assert.deepEqual(stages, life[0].id === kept ? ['booting', 'ready'] : ['booting', 'ready', 'draining']);
    assert.deepEqual(
      life.slice(1).map(({ from }) => from),
      life.slice(0, -1).map(({ to }) => to),
    );
  }
  assert.deepEqual(
    decisions.map(({ after, outcome }) => [after, outcome.kind]),
    [
      [2, 'reached'],
      [1, 'reached'],
    ],
  );
});
