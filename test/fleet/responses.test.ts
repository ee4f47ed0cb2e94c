import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { restoreBackup } from '../../cli/backup/restore-backup.ts';
import { writeBackup } from '../../cli/backup/write-backup.ts';
import { readResponses } from '../../fleet/api/timelines.ts';
import { MIGRATIONS, ROLLUP_MS, Store } from '../../fleet/state/index.ts';
import { responseFigures } from '../../lib/model/response-figures.ts';
import { RESPONSE_BOUNDS_MS } from '../../lib/model/responses.ts';
import { openDatabase } from '../../lib/support/database.ts';
import { seriesIn } from '../support/metrics.ts';
import { scratchDir } from '../support/scratch.ts';
import { virtualBench, virtualSites } from '../support/virtual-bench.ts';

const WEB = { service: 'web', site: 'default' };
const [STEP, DAY] = [30_000, 86_400_000];
const EVER = { from: 0, to: 1e14 };
const BOUNDS = [...RESPONSE_BOUNDS_MS, Infinity];

const bucketOf = (ms) => BOUNDS.findIndex((most) => ms <= most);

/** Takes the number of requests by their milliseconds. */
function responsesOf(times, errors = 0) {
  const responses = { counts: BOUNDS.map(() => 0), totalMs: 0, errors };
  for (const [ms, count] of Object.entries(times)) {
    responses.counts[bucketOf(Number(ms))] += count;
    responses.totalMs += ms * count;
  }
  return responses;
}

function open(t, dataDir = scratchDir()) {
  const store = new Store(dataDir);
  t.after(() => store.close());
  return store;
}

const add = (store, from, responses) => store.responses.add(WEB, { from, to: from + STEP }, responses);
const read = (store, range, points = 500) => readResponses(store.responses, WEB, range, { interval: 30, points });
const stored = (store, rows, subject = WEB) =>
  store.responses.steps(subject, EVER, 1, rows).map((step) => responseFigures(step).requests);
const report = ({ fleet }, host, responses) =>
  fleet.modules.state.agentSaid(host, { type: 'connections', instances: {}, spanMs: 1000, responses });

test('a percentile lies in the bucket of the true one', () => {
  const agrees = (times) => {
    const counts = BOUNDS.map((_, at) => times.filter((ms) => bucketOf(ms) === at).length);
    const { median, p99 } = responseFigures({ counts, errors: 0 });
    for (const [estimate, share] of [
      [median, 0.5],
      [p99, 0.99],
    ]) {
      const at = bucketOf(times.toSorted((a, b) => a - b)[Math.ceil(share * times.length) - 1]);
      assert.ok(estimate >= (BOUNDS[at - 1] ?? 0) && estimate <= Math.min(BOUNDS[at], 60_000), `${estimate}`);
    }
  };
  const time = fc.oneof(fc.nat(30), fc.nat(100_000));
  fc.assert(fc.property(fc.array(time, { minLength: 1, maxLength: 300 }), agrees), { seed: 1 });
});

test('a step’s percentiles are those of all its requests, and a step without any has no figures', async (t) => {
  const store = open(t);
  store.record(() => {
    add(store, 0, responsesOf({ 8: 995 }));
    add(store, STEP, responsesOf({ 4000: 5 }, 5));
  });
  const range = { from: 0, to: 4 * STEP };
  assert.deepEqual((await read(store, range)).p99, [9.95, 4970, null, null]);
  const { requests, median, p99, errors } = await read(store, range, 3);
  assert.deepEqual([requests[0], median[0], p99[0], errors[0]], [1000, 7.51, 9.97, 0.005]);
  assert.deepEqual([requests[1], median[1], p99[1], errors[1]], [null, null, null, null]);
});

test('a long range is read from rollups, which agree with the intervals and expire with them', async (t) => {
  const store = open(t);
  store.record(() => {
    for (let from = 0; from < 35 * DAY; from += 47 * STEP) add(store, from, responsesOf({ [from % 977]: 3, 9: 4 }, 1));
  });
  const range = { from: 0, to: 35 * DAY };
  const { step, p99, time } = await read(store, range);
  assert.ok(step % ROLLUP_MS === 0 && time.length <= 500);
  assert.deepEqual(
    p99,
    store.responses.steps(WEB, range, step).map((each) => responseFigures(each).p99),
  );
  store.record(() => Array.from(store.history.prune(34 * DAY)));
  for (const rows of ['interval', 'rollup']) assert.deepEqual(stored(store, rows), Array(61).fill(7));
});

test('a clock that has gone back adds nothing to intervals that are final', (t) => {
  const store = open(t);
  store.record(() => add(store, 0, responsesOf({ 8: 1 })));
  store.history.finalize(DAY);
  store.record(() => add(store, 0, responsesOf({ 8: 1 })));
  assert.deepEqual([stored(store, 'interval'), stored(store, 'rollup')], [[1], [1]]);
});

test('a store of format 11 keeps its history and takes responses, which a backup holds', async (t) => {
  const [dataDir, restored, archive] = [scratchDir(), scratchDir(), join(scratchDir(), 'backup.tgz')];
  const old = openDatabase(join(dataDir, 'fleet.db'), MIGRATIONS.slice(0, 11));
  old.exec(`INSERT INTO series (service, site, cpu) VALUES ('web', 'default', 0);
    INSERT INTO samples (series, time, interval, demand) VALUES (1, 0, 30, 7)`);
  old.close();
  const store = new Store(dataDir);
  assert.deepEqual(stored(store), []);
  store.record(() => add(store, 0, responsesOf({ 8: 7 })));
  store.close();
  await writeBackup({ dataDir, archive });
  await restoreBackup({ archive, dataDir: restored });
  const copy = open(t, restored);
  assert.deepEqual([copy.history.samples(WEB, 9)[0].demand, stored(copy), stored(copy, 'rollup')], [7, [7], [7]]);
});

test('hosts’ reports make one row an interval, which outlasts a restart, a new unit and the service', async (t) => {
  const { lab, bench } = await virtualBench(t, ['a', 'b']);
  await bench.apply();
  await lab.until('an interval has begun', () => bench.fleet.clock.now() % STEP < 1000);
  report(bench, 'a', { web: responsesOf({ 8: 5 }, 1), unknown: responsesOf({ 8: 5 }) });
  report(bench, 'b', { web: responsesOf({ 150: 3 }) });
  const metrics = seriesIn(String(await bench.fleet.metrics.encoded(true)));
  assert.deepEqual(
    ['errors_total{', 'duration_seconds_bucket{le="0.1",', 'duration_seconds_count{'].map((name) =>
      metrics.get(`edgetide_response_${name}service="web"}`),
    ),
    [1, 5, 8],
  );
  await bench.restart();
  report(bench, 'a', { web: responsesOf({ 8: 2 }) });
  await lab.wait(60);
  report(bench, 'a', { web: responsesOf({}) });
  await lab.wait(60);
  const { client, store } = bench.fleet;
  assert.deepEqual([stored(store), stored(store, 'interval', { ...WEB, service: 'unknown' })], [[10], []]);

  await bench.apply({ capacity: '0.6 cpu' });
  assert.deepEqual((await client.responses('web', {})).summary, { requests: 10, median: 8.57, p99: 197, errors: 0.1 });
  await client.deleteService('web');
  const { summary, seen } = await client.responses('web', {});
  assert.deepEqual([summary.requests, seen], [10, undefined]);
  assert.doesNotMatch(String(await bench.fleet.metrics.encoded(true)), /"web"/);
});

test('responses belong to the site of the host that gave them', async (t) => {
  const { lab, bench } = await virtualSites(t, { north: 5, south: 5 });
  await bench.apply();
  report(bench, 'north', { web: responsesOf({ 8: 5 }) });
  await lab.wait(60);
  const at = async (site) => (await bench.fleet.client.responses('web', { site })).summary.requests;
  assert.deepEqual([await at('north'), await at('south')], [5, 0]);
});
