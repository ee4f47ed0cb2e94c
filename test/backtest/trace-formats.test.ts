import assert from 'node:assert/strict';
import { test } from 'node:test';
import { readTrace } from '../../evaluation/backtest/trace.ts';
import { read, START } from './trace-helpers.ts';

const CLOCKS = ['00:00', '00:20', '00:59', '01:00', '01:59', '02:00', '02:10', '02:30', '02:59'].map(
  (at) => `00:${at}`,
);
const haproxy = (at) =>
  `lb haproxy[7]: 192.0.2.1:5000 [01/Mar/2025:${at}.120] web app/s1 0/0/1/4/5 200 "GET / HTTP/1.1"`;
const unix = (at) => Date.parse(`2025-03-01T${at}Z`) / 1000;
const point = (minute, Sum) => ({ Timestamp: `2025-03-01T00:0${minute}:00+00:00`, Sum });

for (const [format, content, options] of [
  ['HAProxy’s log', CLOCKS.map(haproxy)],
  ['a load balancer’s log', CLOCKS.map((at) => `h2 2025-03-01T${at}.250000Z app/a/0 192.0.2.1:40 - 200 "GET /"`)],
  [
    'Caddy’s log',
    CLOCKS.map((at) => JSON.stringify({ level: 'info', ts: unix(at) + 0.25, logger: 'http.log.access' })),
  ],
  ['a W3C log', ['#Version: 1.0', '#Fields: date time cs-method', ...CLOCKS.map((at) => `2025-03-01 ${at} GET`)]],
  ['CloudWatch’s sums', JSON.stringify({ Label: 'RequestCount', Datapoints: [point(2, 4), point(0, 3), point(1, 2)] })],
  ['a table of requests', ['time,in,out', ...CLOCKS.map((at) => `2025-03-01 ${at},400,9`)], { values: 'rows' }],
  [
    'rows at no regular step',
    [
      'time,requests',
      ...['00:00.000,1', '00:00.001,2', '01:07.350,2', '02:59.990,4'].map((row) => `2025-03-01 00:${row}`),
    ],
  ],
]) {
  test(`${format}: the demand of each minute is read`, async () => {
    const { times, demand } = await read(content, { interval: 60, ...options });
    assert.deepEqual([times[0], demand], [START, [3, 2, 4]]);
  });
}

test('HAProxy’s times are local to the given zone', async () => {
  const { times } = await read(CLOCKS.map(haproxy), { interval: 60, timeZone: 'Europe/Athens' });
  assert.equal(times[0], START - 2 * 3_600_000);
});

test('a log with only a header, and CloudWatch’s averages, are refused', async () => {
  await assert.rejects(read('#Fields: date time cs-method\n'), /no request in it/);
  await assert.rejects(read(JSON.stringify({ Label: 'a', Datapoints: [point(0)] })), /statistic Sum/);
});

test('millicores with no regular step are averaged into intervals, where counts are summed', async () => {
  const rows = [0, 7, 31, 64, 71, 113].map((second) => `${1_700_000_040 + second},${second < 60 ? 100 : 200}`);
  const content = Buffer.from(['time,demand', ...rows].join('\n'));
  const read = async (isCpu) =>
    (await readTrace('cpu.csv', { interval: 60, isCpu }, content)).rows.map(({ demand }) => demand);
  assert.deepEqual(
    [await read(true), await read(false)],
    [
      [100, 200],
      [300, 600],
    ],
  );
});
