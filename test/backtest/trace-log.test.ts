import assert from 'node:assert/strict';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { MAX_TRACE_BYTES } from '../../evaluation/backtest/trace/file.ts';
import { lineBatches } from '../../evaluation/backtest/trace/log.ts';
import { RUNS, read, START } from './trace-helpers.ts';

function line(second, hoursEast = 0, tail = '') {
  const [, day, month, year, clock] = new Date(START + (second + hoursEast * 3600) * 1000).toUTCString().split(' ');
  const zone = `${hoursEast < 0 ? '-' : '+'}0${Math.abs(hoursEast)}00`;
  return `192.0.2.1 - - [${day}/${month}/${year}:${clock} ${zone}] "GET / HTTP/1.1" 200 12${tail}`;
}
const everySecond = (from, to) => Array.from({ length: to - from }, (_, index) => line(from + index));

test('a log gives the same counts in any order, zone, format and packing', async () => {
  const request = fc.tuple(fc.nat(299), fc.integer({ min: -9, max: 9 }), fc.constantFrom('', ' "-" "curl [x]"'));
  await fc.assert(
    fc.asyncProperty(fc.array(request), fc.constantFrom('\n', '\r\n'), fc.boolean(), async (some, newline, packed) => {
      const requests = [...some, [299], [0]];
      const text = requests.map((parts) => line(...parts)).join(newline);
      const { demand, times } = await read(packed ? gzipSync(text) : text, { interval: 60 });
      const counts = [0, 1, 2, 3, 4].map((minute) => requests.filter(([at]) => Math.floor(at / 60) === minute).length);
      assert.deepEqual([demand, times[0]], [counts, START]);
    }),
    RUNS,
  );
});

test('lines are the same wherever the chunks are cut', async () => {
  const bytes = Buffer.from('one\r\ntwö\n\nthree\rfour');
  for (let cut = 1; cut < bytes.length; cut++) {
    const batches = await Array.fromAsync(lineBatches([bytes.subarray(0, cut), bytes.subarray(cut)]));
    assert.deepEqual(batches.flat(), ['one', 'twö', '', 'three', 'four']);
  }
});

test('partial first and last intervals are left out', async () => {
  const { demand, times, notes } = await read(everySecond(20, 100));
  assert.deepEqual([demand, times[0]], [[30, 30], START + 30_000]);
  assert.match(notes, /first interval is left out.*\n.*last interval is left out/);
  await assert.rejects(read(everySecond(20, 40)), /no whole interval of 30 s/);
});

test('silence is zero demand, unless it is longer than --max-silence', async () => {
  const log = [0, 200, 900].map((second) => line(second));
  const { demand, notes } = await read(log, { interval: 100 });
  assert.deepEqual(demand, [1, 0, 1, 0, 0, 0, 0, 0, 0, 1]);
  assert.match(notes, /silent for 600 s from 2025-03-01T00:05:00Z.*--max-silence/);
  assert.deepEqual((await read(log, { interval: 100, maxSilence: 100 })).demand, [1, 0, 1, ...Array(6).fill(null), 1]);
});

test('a few unreadable lines are reported, and a majority is refused', async () => {
  assert.match((await read([line(0), 'restarting', '', line(1)])).notes, /Skipped 1 line .* line 2/);
  await assert.rejects(read([line(0), 'a', 'b']), /line 2: "a" has no time/);
});

test('a stray date and a cut gzip file are refused', async () => {
  await assert.rejects(read([line(0), line(-1e9)]), /line 2: .* limit of 1100000 intervals/);
  await assert.rejects(read(gzipSync(everySecond(0, 99).join('\n')).subarray(0, -20)), /damaged gzip/);
});

test('a log may pass the size limit of other traces, even in one line', async () => {
  const long = line(1, 0, 'x'.repeat(MAX_TRACE_BYTES));
  assert.deepEqual((await read(gzipSync([line(0), long, line(2)].join('\n')))).demand, [3]);
  await assert.rejects(read(gzipSync('1\n'.repeat(MAX_TRACE_BYTES))), /limit of 32 MiB/);
});
