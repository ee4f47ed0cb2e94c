import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseRetentionDays } from '../../lib/model/interval.ts';
import { openFleet } from '../support/fleet.ts';
import { formatTenStore } from '../support/old-store.ts';

const [HOUR, DAY] = [3_600_000, 86_400_000];
const NOW = Math.floor(Date.now() / HOUR) * HOUR;
const WEB = { service: 'web', site: 'default' };

const storeOf = (ages) =>
  formatTenStore({ appliedAt: NOW - ages[0] * DAY, observed: ages.map((days) => NOW - days * DAY - 30_000) });
const agesIn = ({ store }) =>
  store.history
    .samples(WEB, 1000, -1, Number.MAX_SAFE_INTEGER)
    .filter(({ demand }) => demand === 7)
    .map(({ time }) => Math.floor((NOW - time) / DAY));

/** Starts a fleet with the wall clock at `time`, waits until it has pruned, and stops it after `work`. */
async function runAt(t, dataDir, { time = NOW, days }, work = agesIn) {
  t.mock.timers.enable({ apis: ['Date'], now: time });
  const fleet = openFleet(dataDir);
  try {
    fleet.retention.days = parseRetentionDays(days);
    const { history } = fleet.store;
    const prune = history.prune.bind(history);
    let hasPruned = false;
    history.prune = function* (before) {
      yield* prune(before);
      hasPruned = true;
    };
    while (!hasPruned) await sleep(5);
    return await work(fleet);
  } finally {
    await fleet.close();
    t.mock.timers.reset();
  }
}

/** Moves both clocks on, as a run of that length does. */
function pass(t, milliseconds) {
  const steady = performance.now() + milliseconds;
  t.mock.method(performance, 'now', () => steady);
  t.mock.timers.tick(milliseconds);
}

test('a retention is stored, so a start without one keeps it, and a new one replaces it', async (t) => {
  const dataDir = storeOf([100, 60, 20, 0]);
  assert.deepEqual(await runAt(t, dataDir, { days: 90 }), [60, 20, 0]);
  assert.deepEqual(await runAt(t, dataDir, {}), [60, 20, 0]);
  assert.deepEqual(await runAt(t, dataDir, { days: 10 }), [0]);
});

test('an upgraded store with a long history keeps all of it until it is given a retention', async (t) => {
  const dataDir = storeOf([300, 60, 0]);
  const state = (fleet) => [agesIn(fleet), fleet.retention.warnings?.join()];
  const [ages, warning] = await runAt(t, dataDir, {}, state);
  assert.deepEqual(ages, [300, 60, 0]);
  assert.match(warning, /--retention-days/);
  assert.deepEqual(await runAt(t, dataDir, { days: 35 }, state), [[0], '']);
  assert.equal(await runAt(t, storeOf([35, 0]), {}, ({ retention }) => retention.days), 35);
});

test('starts with the clock 40 days ahead erase nothing, and what they store is not taken for the present', async (t) => {
  const dataDir = storeOf([34, 20, 0]);
  const time = NOW + 40 * DAY;
  const ages = await runAt(t, dataDir, { time }, (fleet) => {
    const { history } = fleet.store;
    history.addSample({ ...WEB, time, interval: 30, demand: 999 });
    history.addDecision({ ...WEB, time, before: 1, after: 1, reason: 'Ahead.' });
    history.savePredictorState('key', { lastTime: time }, time);
    return agesIn(fleet);
  });
  assert.deepEqual(ages, [34, 20, 0]);
  assert.deepEqual(await runAt(t, dataDir, { time: time + HOUR }), [34, 20, 0]);

  await runAt(t, dataDir, {}, (fleet) => {
    const { history } = fleet.store;
    assert.deepEqual([agesIn(fleet), fleet.retention.warnings], [[34, 20, 0], []]);
    assert.equal(history.samples(WEB, 1)[0].demand, 7);
    assert.equal(fleet.targets.lastDecision('web').reason, 'As stored.');
    assert.equal(history.predictorState('key'), undefined);
    pass(t, 40 * DAY - 60_000);
    fleet.retention.cutoff(Date.now(), DAY);
    pass(t, 90_000);
    history.addSample({ ...WEB, time, interval: 30, demand: 5 });
    assert.equal(history.samples(WEB, 1)[0].demand, 5);
  });
});

test('through a long run with the clock ahead, history expires at its usual pace', async (t) => {
  const dataDir = storeOf([34, 20, 0]);
  await runAt(t, dataDir, { time: NOW + 400 * DAY }, () => pass(t, 10 * DAY));
  assert.deepEqual(await runAt(t, dataDir, { time: NOW + 410 * DAY }), [20, 0]);
  assert.deepEqual(await runAt(t, dataDir, { time: NOW + 10 * DAY }), [20, 0]);
});

test('a clock that jumps ahead while the fleet runs expires nothing, here or in etcd', async (t) => {
  await runAt(t, storeOf([34, 0]), {}, ({ retention }) => {
    t.mock.timers.setTime(NOW + 40 * DAY);
    assert.equal(Math.round((NOW - retention.cutoff(Date.now(), 35 * DAY)) / HOUR), 35 * 24);
  });
});

test('a clock that is behind writes over no count and is reported, and pruning goes on once it is right', async (t) => {
  const dataDir = storeOf([34, 20, 0]);
  await runAt(t, dataDir, {});
  await runAt(t, dataDir, { time: NOW - 20 * DAY }, (fleet) => {
    fleet.store.history.addSample({ ...WEB, time: NOW - 20 * DAY - 30_000, interval: 30, demand: 999 });
    assert.deepEqual(agesIn(fleet), [34, 20, 0]);
    assert.match(fleet.retention.warnings.join(), /clock has gone back/);
  });
  assert.deepEqual(await runAt(t, dataDir, { time: DAY }), [34, 20, 0]);
  await runAt(t, dataDir, {}, () => pass(t, 2 * DAY));
  assert.deepEqual(await runAt(t, dataDir, { time: NOW + 2 * DAY }), [20, 0]);
});
