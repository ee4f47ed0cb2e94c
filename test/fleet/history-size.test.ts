import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { readTimeline } from '../../fleet/api/timelines.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { formatTenStore } from '../support/old-store.ts';
import { seeded } from '../support/random.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir } from '../support/scratch.ts';

const [STEP, DAY] = [30_000, 86_400_000];
const END = Math.floor(Date.now() / STEP) * STEP;
const WEB = { service: 'web', site: 'default' };

function timelineOf({ cycles }, subject, from, to) {
  return readTimeline({ store: cycles, current: [], now: END }, subject, { from, to }, 'all').decisions;
}

test('35 days of an idle service take under 5 MB, and still say why it did not scale', (t) => {
  const dataDir = scratchDir();
  const store = new Store(dataDir);
  const service = guestService({ name: 'a-service-with-a-rather-long-name' });
  const subject = { service: service.name, site: 'default' };
  const situation = { service, site: 'default', interval: 30, current: 1, ready: 1, asleep: false };
  const random = seeded(1);
  let [state, forecast, decision] = [undefined, 0, undefined];
  for (let day = END - 35 * DAY; day < END; day += DAY) {
    store.record(() => {
      for (let time = day; time < day + DAY; time += STEP) {
        // A stray lookup now and then keeps the forecast from being a short number, and changes the reason.
        const demand = random() < 0.02 ? 1 : 0;
        forecast = (forecast + demand) / 2;
        const policy = { damping: DEFAULT_DAMPING };
        ({ state, decision } = decide(state, { payload: forecast }, { ...situation, demand }, policy, time));
        store.history.addDecision(decision);
        store.cycles.addSupply({ ...subject, time, ready: 1, desired: 1, capacity: 20, forecast });
        store.history.addSample({ ...subject, time, interval: 30, demand });
      }
    });
    store.commit();
  }
  const newest = store.history.decisions(subject, 100);
  const longAgo = timelineOf(store, subject, END - 20 * DAY, END - 20 * DAY + 60_000);
  const all = store.history.decisions(subject, 1e6);
  store.close();

  const { size } = statSync(join(dataDir, 'fleet.db'));
  t.diagnostic(`${size} bytes`);
  assert.ok(size < 5e6, `${size} bytes`);
  assert.deepEqual([newest.at(-1), newest[0].time], [decision, END - 100 * STEP]);
  assert.match(longAgo.map(({ reason }) => reason).join(), /Forecast [\d.]+ needs [01] at 20 each/);
  assert.equal(
    all.reduce((sum, { repeats = 0 }) => sum + repeats + 1, 0),
    (35 * DAY) / STEP,
  );
});

test('35 days of responses in every interval take under 5 MB', (t) => {
  const dataDir = scratchDir();
  const store = new Store(dataDir);
  const responses = { counts: [0, 0, 40, 900, 300, 60, 9, 2, 1, 0, 0, 0, 0, 0, 0, 0], errors: 2 };
  store.writeNow(() => {
    for (let from = END - 35 * DAY; from < END; from += STEP)
      store.responses.add(WEB, { from, to: from + STEP }, responses);
  });
  store.close();
  const { size } = statSync(join(dataDir, 'fleet.db'));
  t.diagnostic(`${size} bytes`);
  assert.ok(size < 5e6, `${size} bytes`);
});

test('folding keeps every change, every kind of reason, and all that a store of format 10 held', (t) => {
  const start = END - DAY;
  const observed = Array.from({ length: 200 }, (_, index) => start - (200 - index) * STEP);
  const store = new Store(formatTenStore({ appliedAt: observed[0], observed }));
  t.after(() => store.close());
  const add = (index, before, after, reason) =>
    store.history.addDecision({ ...WEB, time: start + index * STEP, before, after, reason });
  for (let index = 0; index < 400; index++) {
    if (index === 30 || index === 31) add(index, index - 29, index - 28, 'It rose.');
    else if (index === 40) add(index, 3, 3, 'No room on edge-2.');
    else if (index === 41) add(index, 3, 3, 'No room on edge-3.');
    else add(index, index < 30 ? 1 : 3, index < 30 ? 1 : 3, `Forecast ${index}.5 needs 1.`);
  }
  const shown = timelineOf(store, WEB, start, start + 50 * STEP);
  assert.deepEqual(
    shown.map(({ reason, since, repeats }) => [reason, since && (since - start) / STEP, repeats]),
    [
      ['Forecast 0.5 needs 1.', undefined, undefined],
      ['Forecast 29.5 needs 1.', 1, 28],
      ['It rose.', undefined, undefined],
      ['It rose.', undefined, undefined],
      ['No room on edge-2.', undefined, undefined],
      ['No room on edge-3.', undefined, undefined],
      ['Forecast 120.5 needs 1.', 32, 86],
    ],
  );
  assert.equal(store.history.decisions(WEB, 1000).filter(({ reason }) => reason === 'As stored.').length, 200);
  const steps = store.cycles.steps(WEB, { from: 0, to: start }, STEP);
  assert.deepEqual(
    steps.map(({ start, demand, ready, desired, capacity, forecast }) => [
      start,
      demand,
      ready,
      desired,
      capacity,
      forecast,
    ]),
    observed.map((time) => [time, 7, 1, 2, 20, 6.5]),
  );
});
