import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { MAX_KEPT_REQUESTS, RequestTally } from '../../evaluation/backtest/trace/tally.ts';
import { readTrace } from '../../evaluation/backtest/trace.ts';
import { minutely, RUNS, read, START } from './trace-helpers.ts';

const SECONDS = [0, 20.137, 59.274, 60.411, 119.548, 120.685, 130.822, 150.959, 179.096];
const at = (second) => new Date(START + Math.round(second * 1000)).toISOString();
const tableOf = (header, cells, seconds = SECONDS) => [header, ...seconds.map((second) => at(second) + cells)];
const kept = (lines, column) => readTrace('t.csv', { keep: { column } }, Buffer.from(lines.join('\n')));

for (const [header, cells] of [
  ['time,path,status', ',/a,200'],
  ['time,status', ',200'],
  ['time,duration_ms', ',12'],
  ['TIMESTAMP,PromptTokens,ReplyTokens', ',400,9'],
  ['time,client_ip,bytes', ',192.0.2.1,512'],
  ['timeStamp,elapsed,responseCode,bytes,threads', ',12,200,512,4'],
  ['time,user', ',ann'],
  ['time', ''],
]) {
  test(`the rows of ${header} are counted, to the millisecond or to the second`, async () => {
    for (const seconds of [SECONDS, SECONDS.map(Math.floor)]) {
      const { demand, notes } = await read(tableOf(header, cells, seconds), { interval: 60 });
      assert.deepEqual(demand, [3, 2, 4]);
      assert.match(notes, /9 rows, each as one request/);
    }
  });
}

test('requests that keep a step, or share a second, are still counted', async () => {
  assert.deepEqual(
    (await read(['time,path,status', ...minutely(['/a,200', '/b,404'])], { interval: 60 })).demand,
    [1, 1],
  );
  const busy = Array.from({ length: 180 }, (_, i) => Math.floor(i / 3));
  assert.deepEqual((await read(tableOf('time,path,bytes', ',/a,512', busy))).demand, [90, 90]);
});

test('a table that could be of requests or of counts is refused, and either option settles it', async () => {
  for (const lines of [tableOf('time,path,n', ',/a,2'), tableOf('time,in,out', ',1,2'), tableOf('time,load', ',2')]) {
    await assert.rejects(read(lines), /--values rows/);
    assert.deepEqual((await read(lines, { values: 'rows', interval: 60 })).demand, [3, 2, 4]);
  }
  await assert.rejects(read(['time,status', ...minutely([200, 200, 404])]), /--values rows/);
  assert.deepEqual((await read(tableOf('time,path,n', ',/a,2'), { series: 'n', interval: 60 })).demand, [6, 4, 8]);
});

test('a column without a demand’s name is taken for it only with a note', async () => {
  const { demand, notes } = await read(['time,path,bytes', ...minutely(['/a,5', '/a,7'])]);
  assert.deepEqual(demand, [5, 7]);
  assert.match(notes, /Column "bytes" is taken for the demand.*--values rows/);
  assert.match((await read(minutely([5, 7]))).notes, /Column 2 is taken/);
  assert.equal((await read(['time,status,requests', ...minutely(['200,5', '200,7'])])).notes, '');
});

test('a series whose name only resembles a request’s detail is still demand', async () => {
  for (const name of ['request', 'endpoint', 'user-agent', 'http_request_duration_seconds_count']) {
    assert.deepEqual((await read([`time,${name}`, ...minutely([5, 7])])).demand, [5, 7]);
  }
  assert.deepEqual((await read(['time,path,duration_count', ...minutely(['/a,5', '/a,7'])])).demand, [5, 7]);
});

test('counts at irregular whole seconds are summed into the given interval', async () => {
  const lines = tableOf('time,requests', ',2', [0, 1, 2, 67, 119, 130, 170]);
  assert.deepEqual((await read(lines, { interval: 60 })).demand, [6, 4, 4]);
});

test('kept requests are in order of time, each with its own number', async () => {
  const rows = fc.uniqueArray(fc.nat(600_000), { minLength: 1, maxLength: 30 });
  const property = fc.asyncProperty(rows, async (times) => {
    const lines = ['time,path,took', ...times.map((ms) => `${at(ms / 1000)},/a,${ms + 1}`)];
    const options = { values: 'rows', keep: { column: 'TOOK' } };
    const { requests, rows } = await readTrace('t.csv', options, Buffer.from(lines.join('\n')));
    const sorted = times.toSorted((a, b) => a - b);
    assert.deepEqual(
      [...requests.times],
      sorted.map((ms) => START + ms),
    );
    assert.deepEqual(
      [...requests.column.values],
      sorted.map((ms) => ms + 1),
    );
    assert.equal(
      rows.reduce((sum, { demand }) => sum + demand, 0),
      times.length,
    );
  });
  await fc.assert(property, RUNS);
});

test('a column of work must exist, and its mean stands in for a missing value', async () => {
  const lines = ['time,path,duration', `${at(0)},/a,1`, `${at(1)},/a,-`, `${at(7)},/a,3`];
  assert.deepEqual([...(await kept(lines, 'duration')).requests.column.values], [1, 2, 3]);
  await assert.rejects(kept(lines, 'took'), /"took" names none of the columns.*path; duration/);
});

test('a log’s requests are kept only on demand, and only up to the limit', async () => {
  const log = ['07', '02'].map((second) => `192.0.2.1 - - [01/Mar/2025:00:00:${second} +0000] "GET / HTTP/1.1" 200 1`);
  assert.deepEqual([...(await kept(log)).requests.times], [START + 2000, START + 7000]);
  assert.equal((await readTrace('t.log', {}, Buffer.from(log.join('\n')))).requests, undefined);
  const tally = new RequestTally({ path: 't.log', options: { keep: {} }, notes: [] });
  for (let line = 0; line < MAX_KEPT_REQUESTS; line++) tally.add(0, line, '');
  assert.throws(() => tally.add(0, 0, ''), /limit of 5000000 requests.*state a capacity/);
});
