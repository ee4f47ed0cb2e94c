import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { minutely, RUNS, read, START } from './trace-helpers.ts';

const rowsAt = (...times) => ['time;requests', ...times.map((time, index) => `${time};${index}`)];

for (const spelling of [
  '14/03/2025 15:30',
  '3/14/2025 3:30:00 PM',
  '3/14/25, 3:30\u202fp.m.',
  '14.03.2025 15.30',
  '14-Mar-25 15:30',
  'March 14th, 2025 at 3:30pm',
  '14. März 2025 15:30',
  'Fri, 14 Mar 2025 15:30:00 GMT',
  'Fri Mar 14 15:30:00 UTC 2025',
  'Fri Mar 14 2025 16:30:00 GMT+0100 (Central European Standard Time)',
  '14/Mar/2025:11:30:00 -0400',
  '2025-03-14 15:30:00 +0000 UTC',
  '2025-03-14T16:30+01:00[Europe/Berlin]',
  'Mar 14, 2025 @ 15:30:00.000',
  '20250314T153000Z',
  '202503141530',
  '1741966200000000',
  '1,741,966,200',
  '1.741966200e+09',
  '45730.6458333',
]) {
  test(`reads the time ${spelling}`, async () => {
    assert.deepEqual((await read(rowsAt(spelling))).times, [Date.UTC(2025, 2, 14, 15, 30)]);
  });
}

test('one date settles day against month for the whole column', async () => {
  assert.equal((await read(rowsAt('12/03/2025', '13/03/2025'))).times[0], Date.UTC(2025, 2, 12));
  assert.equal((await read(rowsAt('03/12/2025', '03/13/2025'))).times[0], Date.UTC(2025, 2, 12));
});

test('so does a clock that runs on past midnight, or else the option', async () => {
  const { times, notes } = await read(rowsAt('01/03/2025 23:00', '02/03/2025 00:00'));
  assert.equal(times[1], Date.UTC(2025, 2, 2));
  assert.match(notes, /read day first/);
  assert.equal((await read(rowsAt('03/01/2025'), { dateOrder: 'mdy' })).times[0], START);
});

const REFUSED = [
  [['01/03/2025', '02/03/2025'], {}, /line 2: .* --date-order dmy or --date-order mdy/],
  [['13/03/2025', '03/14/2025'], {}, /line 3: .* day first, as the lines above/],
  [['13/03/2025'], { dateOrder: 'mdy' }, /line 2: .* as --date-order says/],
  [['2025-03-01 10:00 CST'], {}, /line 2: .* abbreviates.*--time-zone/],
  [['2025-03-30 02:30'], { timeZone: 'Europe/Berlin' }, /line 2: .* never happened/],
  [['2025-10-26 02:00', '2025-10-26 02:00'], {}, /line 3: .* repeats.*--time-zone/],
  [['2025-10-26 04:00', '2025-10-26 02:00', '2025-10-26 05:00'], { timeZone: 'Europe/Berlin' }, /happened twice/],
  [['2025-03-01 10:00-10:01'], {}, /not a valid time/],
  [['14:00'], {}, /has no date/],
  [['2025-03-01 13:00 PM'], {}, /not a valid time/],
  [['1.74E+12'], {}, /spreadsheet has rounded/],
];
for (const [times, options, message] of REFUSED) {
  test(`refuses the times ${times.join(', ')}`, () => assert.rejects(read(rowsAt(...times), options), { message }));
}

test('local times in any spelling read back the same, also where the clocks change', async () => {
  const traces = fc.record({
    timeZone: fc.constantFrom('UTC', 'Europe/Berlin', 'America/New_York', 'Australia/Lord_Howe'),
    locale: fc.constantFrom('en-US', 'en-GB', 'de-DE', 'sv-SE', 'nl-NL'),
    dateStyle: fc.constantFrom('short', 'medium', 'long'),
    day: fc.constantFrom('2025-03-08', '2025-03-29', '2025-04-04', '2025-10-25', '2025-11-01', '2024-12-30'),
    newestFirst: fc.boolean(),
  });
  await fc.assert(
    fc.asyncProperty(traces, async ({ timeZone, locale, dateStyle, day, newestFirst }) => {
      const style = locale.startsWith('en') ? dateStyle : 'short';
      const { format } = new Intl.DateTimeFormat(locale, { timeZone, dateStyle: style, timeStyle: 'medium' });
      const times = Array.from({ length: 100 }, (_, row) => Date.parse(day) + row * 1_800_000);
      const written = (newestFirst ? times.toReversed() : times).map((time) => format(time));
      assert.deepEqual((await read(rowsAt(...written), { timeZone })).times, times);
    }),
    RUNS,
  );
});

test('rows in any order give the same trace', async () => {
  const demand = [4, 8, 15, 16, 23, 42];
  await fc.assert(
    fc.asyncProperty(fc.shuffledSubarray(minutely(demand), { minLength: 6 }), async (rows) => {
      assert.deepEqual((await read(rows)).demand, demand);
    }),
    RUNS,
  );
});

test('times that waver are moved to their steps', async () => {
  const { times, demand, notes } = await read(rowsAt(...[0, 61, 120, 179, 300].map((at) => START / 1000 + at)));
  assert.deepEqual([times[3], demand], [START + 180_000, [0, 1, 2, 3, null, 4]]);
  assert.match(notes, /steps of 60 s.*\nGaps: 1 of 6 .* from 2025-03-01T00:04:00Z/);
});

test('an interval gathers rows that keep no step', async () => {
  const rows = rowsAt(...[0, 7, 31, 95, 200].map((at) => START / 1000 + at));
  await assert.rejects(read(rows), /line 4: .*--interval/);
  assert.deepEqual((await read(rows, { interval: 60 })).demand, [3, 3, null, 4]);
});

test('an interval sums or spreads rows, and a missing row is never taken for zero', async () => {
  const rows = minutely([1, 2, 3, 'NaN', '', 'n/a', 9]);
  assert.deepEqual((await read(rows, { interval: 120 })).demand, [3, 6, null]);
  assert.deepEqual((await read(minutely([2, 4]), { interval: 30 })).demand, [1, 1, 2, 2]);
  await assert.rejects(read(rows, { interval: 3600 }), /no whole interval.*shorter --interval/);
  assert.equal((await read('5\n7', { interval: 10 })).interval, 10);
});
