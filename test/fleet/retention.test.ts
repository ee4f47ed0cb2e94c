import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { SHORT_STOP_MS, stoppedTime, withRun } from '../../fleet/state/retention.ts';
import { MOST_REVISIONS, ROWS_PER_BATCH } from '../../fleet/state/store/history-tables.ts';
import { MIGRATIONS } from '../../fleet/state/store/migrations.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { parseRetentionDays } from '../../lib/model/interval.ts';
import { openDatabase } from '../../lib/support/database.ts';
import { openFleet } from '../support/fleet.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

const DAY = 86_400_000;

function fill(store, services, times) {
  store.record(() => {
    for (const service of services) {
      for (const time of times) {
        const row = { service, site: 'default', time };
        store.history.addSample({ ...row, interval: 30, demand: 1 });
        store.history.addDecision(row);
        store.history.addDeploy({ ...row, id: `${service}-${time}` });
        store.cycles.addSupply({ ...row, ready: 1, desired: 1, capacity: 20, forecast: 1 });
        store.cycles.addSpan(row, { id: 'x', host: 'h', build: 'b', stage: 'ready', from: time - 1, to: time });
      }
    }
  });
}

function timesIn({ history }, service) {
  const times = (kind) => history[kind]({ service, site: 'default' }, 10_000).map(({ time }) => time);
  return ['samples', 'decisions', 'deploys'].map(times);
}

test('pruning takes every old row of every service, and never more than a batch at a step', (t) => {
  const store = new Store(scratchDir());
  t.after(() => store.close());
  const services = ['a', 'b', 'c'];
  fill(store, services, Array(1202).keys().toArray());
  store.history.savePredictorState('old', 1, 5);
  const rows = () => services.flatMap((service) => timesIn(store, service)).flat().length;
  let left = rows();
  for (const _ of store.history.prune(1200)) {
    assert.ok(left - rows() <= ROWS_PER_BATCH);
    left = rows();
  }
  for (const service of services) assert.deepEqual(timesIn(store, service), Array(3).fill([1200, 1201]));
  for (const service of services) {
    const [subject, ever] = [
      { service, site: 'default' },
      { from: -1, to: DAY },
    ];
    assert.deepEqual(
      store.cycles.steps(subject, ever, 1).map(({ start }) => start),
      [1200, 1201],
    );
    assert.deepEqual(
      store.cycles.spans(subject, ever, 9).map(({ to }) => to),
      [1201, 1200],
    );
  }
  assert.equal(store.history.predictorState('old'), undefined);
});

test('revisions are bounded by age and by number, and a service keeps its newest', (t) => {
  const dataDir = scratchDir();
  let database = openDatabase(`${dataDir}/fleet.db`, MIGRATIONS);
  t.after(() => database.close());
  const add = database.prepare("INSERT INTO revisions VALUES (?, ?, ?, '{}')");
  for (let revision = 1; revision <= 250; revision++) {
    add.run('busy', revision, DAY);
    add.run('old', revision, 0);
  }
  database.close();
  const store = new Store(dataDir);
  Array.from(store.history.prune(1));
  store.close();
  database = openDatabase(`${dataDir}/fleet.db`, MIGRATIONS);
  const kept = database.prepare('SELECT service, count(*), max(revision) FROM revisions GROUP BY service').all();
  assert.deepEqual(kept.map(Object.values), [
    ['busy', MOST_REVISIONS, 250],
    ['old', 1, 250],
  ]);
});

test('a fleet prunes when it starts, to the retention that it is given and not to the default', async (t) => {
  const dataDir = scratchDir();
  const times = [100, 60, 1].map((days) => Date.now() - days * DAY);
  const store = new Store(dataDir);
  fill(store, ['web'], times);
  store.close();

  const fleet = openFleet(dataDir);
  fleet.retention.days = parseRetentionDays('90');
  t.after(() => fleet.close());
  await until('it has pruned', () => timesIn(fleet.store, 'web').flat().length < 7);
  assert.deepEqual(timesIn(fleet.store, 'web'), Array(3).fill(times.slice(1)));
});

test('a retention that would erase everything, or is no number, is refused', () => {
  for (const days of [0, -1, 'a week', '']) assert.throws(() => parseRetentionDays(days), /from 1 to 3650/);
});

test('whatever the clock says, history ages no faster than the orchestrator runs', async () => {
  const start = 20_000 * DAY;
  const runs = fc.array(fc.record({ offset: fc.integer({ min: -100, max: 100 }), length: fc.nat(3 * DAY) }));
  const property = fc.property(runs, (runs) => {
    let [uptime, ran] = [[[start - 35 * DAY, start]], 0];
    for (const { offset, length } of runs) {
      const from = start + ran + offset * DAY;
      uptime = withRun(uptime, [from, from + length]);
      ran += length + SHORT_STOP_MS;
      const cutoff = from + length - 35 * DAY - stoppedTime(uptime, from + length, 35 * DAY);
      assert.ok(cutoff <= start - 35 * DAY + ran);
    }
  });
  await fc.assert(property, { seed: 4, numRuns: 500 });
});
