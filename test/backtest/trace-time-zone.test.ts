import assert from 'node:assert/strict';
import { test } from 'node:test';
import { instantsAt, offsetAt, parseTimeZone } from '../../lib/model/time-zone.ts';

const HOUR = 3_600_000;

test('a time zone is named in any case, and an unknown one is refused', () => {
  assert.equal(parseTimeZone(' europe/athens '), 'Europe/Athens');
  for (const name of ['Mars/Olympus', '', undefined, 2]) assert.throws(() => parseTimeZone(name), /no time zone.*IANA/);
});

test('the offset changes at the very millisecond that the clocks do', () => {
  const change = Date.UTC(2025, 2, 9, 7);
  assert.equal(offsetAt('America/New_York', change - 1), -5 * HOUR);
  assert.equal(offsetAt('America/New_York', change), -4 * HOUR);
  assert.equal(offsetAt('Asia/Kathmandu', change), 5.75 * HOUR);
  assert.equal(offsetAt('Europe/London', change), 0);
});

test('a clock time comes twice in autumn, and never in spring', () => {
  const twice = Date.UTC(2025, 9, 26, 2, 30);
  assert.deepEqual(instantsAt('Europe/Berlin', twice), [twice - 2 * HOUR, twice - HOUR]);
  assert.deepEqual(instantsAt('Europe/Berlin', Date.UTC(2025, 2, 30, 2, 30)), []);
});
