import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { ChartHistory, MAX_POINTS } from '../../evaluation/backtest/scoreboard/chart-history.ts';

const at = (row, demand) => ({ time: row * 1000, interval: 1, demand });

function play(trail, from, to) {
  for (let row = from; row < to; row++) trail.add(at(row, row), new Map([['twice', 2 * row]]));
  return trail;
}

test('a run of any length is bounded, and each point of the whole is the mean of its intervals', async () => {
  const property = fc.property(fc.integer({ min: 1, max: 5000 }), fc.nat(), (length, cut) => {
    // As after a restart part-way.
    const stop = cut % length;
    const resumed = new ChartHistory(play(new ChartHistory(), 0, stop).chart(['twice']), stop);
    const { latest, whole, stride } = play(resumed, stop, length).chart(['twice']);
    assert.equal(latest.length, Math.min(length, MAX_POINTS));
    assert.deepEqual(latest.at(-1), [(length - 1) * 1000, length - 1, 2 * (length - 1)]);
    assert.equal(whole.length, Math.ceil(length / stride));
    assert.ok(whole.length <= MAX_POINTS);
    whole.forEach((point, index) => {
      const [first, last] = [index * stride, Math.min((index + 1) * stride, length) - 1];
      assert.deepEqual(point, [first * 1000, (first + last) / 2, first + last]);
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('a gap breaks the lines, and a forecast that is missing is no zero', () => {
  const trail = new ChartHistory();
  trail.add(at(0, 5), new Map([['old', 0]]));
  trail.add(at(4, 6), new Map(Object.entries({ old: null, new: 7 })));
  assert.deepEqual(trail.chart(['new', 'old', 'unheard']).latest, [
    [0, 5, null, 0, null],
    [1000, null, null, null, null],
    [4000, 6, 7, null, null],
  ]);
});

test('when the clock steps back, the chart starts again', () => {
  const { latest, whole } = play(play(new ChartHistory(), 10, 20), 3, 4).chart(['twice']);
  assert.deepEqual([latest, whole], [[[3000, 3, 6]], [[3000, 3, 6]]]);
});
