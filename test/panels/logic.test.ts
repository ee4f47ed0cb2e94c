import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { lanesOf, livesOf } from '../../dashboards/panels/cycles/lanes.ts';
import { formatBytes, formatDuration, formatShare } from '../../dashboards/panels/parts/format.ts';
import { rangeQuery, timeTicks } from '../../dashboards/panels/parts/span.ts';

test('every instance is in one lane of its host, and bars in a lane never touch', async () => {
  const span = fc.record({ host: fc.constantFrom('a', 'b'), from: fc.nat(100), length: fc.option(fc.nat(30)) });
  const property = fc.property(fc.array(span), (drawn) => {
    const spans = drawn
      .map(({ host, from, length }, id) => ({ id, host, from, to: length === null ? null : from + length }))
      .sort((a, b) => a.from - b.from);
    const lanes = lanesOf(livesOf(spans), 1).flatMap(([host, lanes]) => lanes.map((lane) => ({ host, lane })));
    assert.equal(lanes.flatMap(({ lane }) => lane).length, spans.length);
    for (const { host, lane } of lanes) {
      assert.ok(lane.every((life, index) => life.host === host && (index === 0 || lane[index - 1].to < life.from)));
    }
  });
  await fc.assert(property, { seed: 7 });
});

test('figures read naturally, and a small share is not shown as none', () => {
  assert.deepEqual([0, 0.0001, 0.25, null].map(formatShare), ['0%', `<${(0.1).toLocaleString()}%`, '25%', '–']);
  assert.deepEqual([421, 30_000, 180_000, 86_400_000].map(formatDuration), ['421 ms', '30 s', '3 min', '24 h']);
  assert.deepEqual([0, 2 ** 20, 2 ** 31].map(formatBytes), ['0 B', '1 MiB', '2 GiB']);
});

test('a range in the URL that makes no sense is the default one', () => {
  assert.deepEqual(['1 h', '5-9', '9-5', 'constructor', '1-2&x'].map(rangeQuery), [
    'last=3600',
    'from=5&to=9',
    '',
    '',
    '',
  ]);
});

test('ticks of days stay at local midnight when daylight saving begins', (t) => {
  const zone = process.env.TZ;
  t.after(() => (zone === undefined ? delete process.env.TZ : Object.assign(process.env, { TZ: zone })));
  process.env.TZ = 'Europe/Athens';
  const ticks = timeTicks({ from: Date.UTC(2026, 2, 26), to: Date.UTC(2026, 3, 2) }, 700);
  assert.deepEqual(
    ticks.map((tick) => new Date(tick).getHours()),
    Array(7).fill(0),
  );
});
