import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { Store } from '../../fleet/state/index.ts';
import { createAuto } from '../../lib/forecast/auto.ts';
import { extendSeries, startSeries } from '../../lib/forecast/series.ts';
import { SeriesStore } from '../../nodes/common/predictor-node.ts';
import { listOf, noisyAt } from '../forecast/helpers.ts';

test('a long history is learned whole, page by page, and holds up no other service', async (t) => {
  const dir = mkdtempSync(join(tmpdir(), 'edgetide-'));
  const store = new Store(dir);
  t.after(() => {
    store.close();
    rmSync(dir, { recursive: true });
  });
  const rows = listOf(3500, (i) => ({ time: i * 30_000, interval: 30, demand: i % 500 === 499 ? null : noisyAt(i) }));
  store.record(() => {
    for (const row of rows) store.history.addSample({ service: 'old', site: 'default', ...row });
    for (const row of rows.slice(-20)) store.history.addSample({ service: 'new', site: 'default', ...row });
  });
  store.commit();

  const predictor = { ...createAuto(), history: 3200 };
  const stored = new SeriesStore(store, 'node', predictor);
  const now = { value: 1, time: rows.length * 30_000, interval: 30 };
  const [long, short] = [stored.restore('old', now), stored.restore('new', now)];
  assert.equal(await Promise.race([long.then(() => 'long'), short.then(() => 'short')]), 'short');

  const counted = rows.slice(-3200).flatMap(({ demand, ...row }) => (demand === null ? [] : { ...row, value: demand }));
  assert.deepEqual(await long, await extendSeries(predictor, startSeries(predictor), counted));
});
