import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { placeSeed } from '../../fleet/demand/seed.ts';
import { pagesOf, samplesIn } from '../../fleet/ha/replica/demand-pages.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import { MOST_SEED_ROWS, MOST_SEEDED_SAMPLES, parseSeed } from '../../lib/model/seed.ts';
import { parseService } from '../../lib/model/service.ts';
import { RANDOM_IDS } from '../../lib/support/clock.ts';
import { openFleet } from '../support/fleet.ts';
import { formatTenStore } from '../support/old-store.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

const [HOUR, DAY, WEEK] = [3_600_000, 86_400_000, 604_800_000];
const NOW = Date.UTC(2025, 6, 16, 12, 0, 10);
const ROOM = { now: NOW, interval: 30, retentionDays: 35, historyStart: undefined };
const WEB = { service: 'web', site: 'default' };

const hours = (start, length) => ({ start, interval: 3600, demand: Array.from({ length }, (_, hour) => hour * 120) });

test('a recent trace stays where it is', () => {
  const start = Date.UTC(2025, 6, 1);
  const { from, to, shiftedWeeks, cut } = placeSeed(hours(start, 24), ROOM);
  assert.deepEqual([from, to, shiftedWeeks, cut], [start, start + DAY, 0, false]);
});

test('an old trace ends in the week before the history, with its weekday, hour and total', async () => {
  const ages = fc.integer({ min: 40 * 24, max: 200_000 });
  await fc.assert(
    fc.property(ages, fc.nat(20), fc.constantFrom(30, 600, 3600), (age, days, interval) => {
      const start = Date.UTC(2025, 6, 16) - age * HOUR;
      const historyStart = Date.UTC(2025, 6, 16) - days * DAY;
      const { from, to, demandAt } = placeSeed(hours(start, 5), { ...ROOM, interval, historyStart });
      assert.equal((from - start) % WEEK, 0);
      assert.ok(to <= historyStart && to > historyStart - WEEK);
      let total = 0;
      for (let time = from; time < to; time += interval * 1000) total += demandAt(time);
      assert.equal(Math.round(total), 1200);
    }),
    { seed: 6, numRuns: 100 },
  );
});

test('a winter trace keeps its local time of day in summer', () => {
  const seed = { ...hours(Date.UTC(2025, 0, 6, 8), 3), timeZone: 'Europe/Berlin' };
  const { from, demandAt } = placeSeed(seed, ROOM);
  assert.equal(from, Date.UTC(2025, 6, 14, 7));
  assert.equal(demandAt(from + HOUR), 1);
});

test('a trace without times ends where the history begins', () => {
  const { from, to } = placeSeed({ interval: 30, demand: [1, 2] }, { ...ROOM, historyStart: Date.UTC(2025, 6, 15) });
  assert.deepEqual([from, to], [Date.UTC(2025, 6, 15) - 60_000, Date.UTC(2025, 6, 15)]);
});

test('the oldest part gives way to the retention and to the limit', () => {
  const seed = hours(Date.UTC(2020, 0, 1), 2000);
  const { from, cut } = placeSeed(seed, ROOM);
  assert.deepEqual([from, cut], [Date.UTC(2025, 5, 11, 12, 0, 30), true]);
  const fine = placeSeed(seed, { ...ROOM, interval: 1 });
  assert.equal(fine.to - fine.from, MOST_SEEDED_SAMPLES * 1000);
});

test('a seed that cannot be placed or read is refused with the cause', () => {
  assert.throws(() => placeSeed(hours(NOW - HOUR, 4), ROOM), /120 min in the future.*--time-zone/);
  assert.throws(() => placeSeed(hours(0, 4), { ...ROOM, historyStart: NOW - 35 * DAY }), /does not fit/);
  assert.throws(() => placeSeed({ interval: 1, demand: [1] }, ROOM), /no whole past interval of 30 s/);
  assert.throws(() => parseSeed({ interval: 1, demand: [1, -1] }), /demand.1 must be a number from 0/);
  assert.throws(() => parseSeed({ interval: 1, demand: Array(MOST_SEED_ROWS + 1).fill(1) }), /limit is 200000/);
  assert.throws(() => parseSeed({ interval: 1, demand: [1], timeZone: 'Moon' }), /no time zone "Moon"/);
});

test('seeding fills gaps, keeps counts, and makes only that service’s predictors retrain', async (t) => {
  const fleet = openFleet(scratchDir());
  t.after(() => fleet.close());
  await fleet.apply(parseService(guestService()));
  const { history } = fleet.store;
  const start = intervalStart(Date.now() - DAY, 60);
  history.addSample({ ...WEB, time: start + 30_000, interval: 30, demand: 0 });
  history.addSample({ ...WEB, time: start + 60_000, interval: 30, demand: null });
  history.addSample({ ...WEB, time: start + 120_000, interval: 60, demand: 7 });
  const keys = [JSON.stringify(['node', 'EMA', 'web']), JSON.stringify(['web', 'EMA', 'shop'])];
  for (const key of keys) history.savePredictorState(key, 1, Date.now());
  const events = [];
  fleet.subscribe((event) => event.type === 'service' && events.push(event));

  const { added, kept } = await fleet.seed('web', { start, interval: 60, demand: [10, 20, 30, null] });
  assert.deepEqual([added, kept], [3, 3]);
  const stored = history.samples(WEB, 10, -1, start + HOUR).map(({ demand }) => demand);
  assert.deepEqual(stored, [5, 0, 10, 10, 7]);
  assert.deepEqual(
    keys.map((key) => history.predictorState(key)),
    [undefined, 1],
  );
  const told = events.filter(({ type }) => type !== 'problem');
  assert.deepEqual(told, [{ type: 'service', service: 'web', change: 'seeded' }]);
});

const demandOf = (store) => store.history.samples(WEB, 100).flatMap(({ demand }) => demand ?? []);

test('a new seed takes the place of the whole last one, and observed samples stay', async (t) => {
  const fleet = openFleet(scratchDir());
  t.after(() => fleet.close());
  await fleet.apply(guestService());
  const start = intervalStart(Date.now() - DAY, 30);
  fleet.store.history.addSample({ ...WEB, time: start, interval: 30, demand: 7 });
  await fleet.seed('web', { start: start - 90_000, interval: 30, demand: Array(6).fill(999) });
  assert.deepEqual(demandOf(fleet.store), [999, 999, 999, 7, 999, 999]);

  await assert.rejects(async () => fleet.seed('web', { interval: 1, demand: [1] }), /no whole past interval/);
  assert.equal(demandOf(fleet.store).length, 6);
  const { added, replaced, to } = await fleet.seed('web', { interval: 30, demand: [1, 2] });
  assert.deepEqual([demandOf(fleet.store), added, replaced, to], [[1, 2, 7], 2, 5, start]);
});

test('a seed in a store of format 10, which did not mark it, is replaced too', async (t) => {
  const start = intervalStart(Date.now() - DAY, 30);
  const at = (...steps) => steps.map((step) => start + step * 30_000);
  const fleet = openFleet(formatTenStore({ appliedAt: start, observed: at(1, 2, 5), seeded: at(-2, -1, 3, 4) }));
  t.after(() => fleet.close());
  assert.deepEqual(demandOf(fleet.store), [999, 999, 7, 7, 999, 999, 7]);
  await fleet.seed('web', { start, interval: 30, demand: [1, 2, 3, 4] });
  assert.deepEqual(demandOf(fleet.store), [1, 7, 7, 4, 7]);
});

test('a standby ends with the newest seed, in whatever order it copies the pages of etcd', async () => {
  const run = (from, demand, seed) =>
    [0, 1, 2].map((step) => ({ ...WEB, time: (from + step) * 30_000, interval: 30, demand, cpu: false, seed }));
  const pages = [
    ...pagesOf('seed', run(0, 999, undefined), RANDOM_IDS),
    ...pagesOf('seed', run(1, 888, 5), RANDOM_IDS),
    ...pagesOf('past', [...run(2, 1, 6), ...run(5, 7, undefined)], RANDOM_IDS),
  ];
  const property = fc.property(fc.shuffledSubarray(pages, { minLength: pages.length }), (order) => {
    const store = new Store(scratchDir());
    for (const sample of order.flatMap(samplesIn)) store.history.addSample(sample, false);
    assert.deepEqual(
      [...store.history.everySample()].map(({ demand, seed }) => [demand, seed]),
      [...Array(3).fill([1, 6]), ...Array(3).fill([7, undefined])],
    );
    store.close();
  });
  await fc.assert(property, { seed: 3, numRuns: 12 });
});
