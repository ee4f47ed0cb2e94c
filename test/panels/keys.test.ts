import assert from 'node:assert/strict';
import { test } from 'node:test';
import { indexAfter, spanAfter } from '../../dashboards/panels/parts/keys.ts';

const pressed = (key, more = {}) => ({ key, shiftKey: false, ctrlKey: false, altKey: false, metaKey: false, ...more });
const SPAN = { from: 100_000, to: 140_000 };

test('the arrows stop at the ends, and leave the browser its shortcuts', () => {
  const keys = ['ArrowLeft', 'ArrowDown', 'PageUp', 'PageDown', 'Home', 'End', 'Tab'];
  assert.deepEqual(
    keys.map((key) => indexAfter(pressed(key), 3, 20)),
    [2, 4, 0, 13, 0, 19, undefined],
  );
  assert.equal(indexAfter(pressed('ArrowLeft', { altKey: true }), 3, 20), undefined);
  assert.equal(spanAfter(pressed('+', { ctrlKey: true }), SPAN, 110_000, 900_000), undefined);
});

test('a zoom keeps its point in place, and neither passes the present nor goes below a second', () => {
  assert.deepEqual(spanAfter(pressed('+', { shiftKey: true }), SPAN, 110_000, 900_000), { from: 105_000, to: 125_000 });
  assert.deepEqual(spanAfter(pressed('-'), SPAN, 110_000, 900_000), { from: 90_000, to: 170_000 });
  assert.deepEqual(spanAfter(pressed('-'), SPAN, 110_000, 150_000), { from: 70_000, to: 150_000 });
  assert.deepEqual(spanAfter(pressed('+'), { from: 5000, to: 6000 }, 5500, 9000), { from: 5000, to: 6000 });
});

test('Shift with an arrow moves a span by half its length', () => {
  assert.deepEqual(spanAfter(pressed('ArrowLeft', { shiftKey: true }), SPAN, 110_000, 0), {
    from: 80_000,
    to: 120_000,
  });
  assert.equal(spanAfter(pressed('ArrowLeft'), SPAN, 110_000, 0), undefined);
});
