import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { EdgetideError } from '../../lib/model/errors.ts';
import { minutely, RUNS, read, START } from './trace-helpers.ts';

const demandOf = async (content, options) => (await read(content, options)).demand;

function reply(...series) {
  const result = series.map(([metric, values]) => ({
    metric,
    values: values.flatMap((value, minute) => (value === null ? [] : [[START / 1000 + minute * 60, String(value)]])),
  }));
  return JSON.stringify({ status: 'success', data: { resultType: 'matrix', result } });
}

test('Grafana’s units and names turn rates into counts', async () => {
  assert.deepEqual(await demandOf(['Time,web', ...minutely(['2 req/s', '1.1K req/s', ''])]), [120, 66_000, null]);
  assert.deepEqual(await demandOf(['Time,web', ...minutely(['2 req/m', '3 req/m'])]), [2, 3]);
  assert.deepEqual(await demandOf(['Time,web', ...minutely(['950', '1.5 K', '2 Mil'])]), [950, 1500, 2e6]);
  assert.deepEqual(await demandOf(['Time,sum(rate(hits[5m]))', ...minutely([1, 0.5])]), [60, 30]);
  assert.deepEqual(await demandOf(['Time,rate(hits[5m])*60', ...minutely([1, 2])]), [1, 2]);
  assert.deepEqual(await demandOf(['Time,increase(hits_total{}[1m])', ...minutely([1, 2])]), [1, 2]);
  assert.deepEqual(await demandOf(['Time,web', ',req/s', ...minutely([1, 2])]), [60, 120]);
  assert.deepEqual(await demandOf('requests per minute\n1\n2'), [1, 2]);
  await assert.rejects(read(minutely(['2 req/s', '3 req/m'])), /line 2: .* another unit/);
  await assert.rejects(read(['Time,web', ...minutely(['2 ms'])]), /line 2: "2 ms" is not a number/);
  await assert.rejects(read('1\n2', { values: 'rate' }), /--interval/);
});

const [first, second] = minutely(['', '']);
const SEVERAL = {
  columns: ['"Time","web-a","web-b"', ...minutely(['1,10', '2,undefined'])],
  rows: ['Series,Time,Value', `web-a,${first}1`, `web-a,${second}2`, `web-b,${first}10`, `web-b,${second}null`],
  'a reply': reply([{ pod: 'web-a' }, [1, 2]], [{ pod: 'web-b' }, [10, 'NaN']]),
};
for (const [form, content] of Object.entries(SEVERAL)) {
  test(`several series in ${form} are chosen from or summed`, async () => {
    await assert.rejects(read(content), /any of 2 series.*1: .*web-a.*2: .*web-b.*--series sum/);
    await assert.rejects(read(content, { series: 'web' }), /"web" names several/);
    await assert.rejects(read(content, { series: 'shop' }), /"shop" names none/);
    assert.deepEqual(await demandOf(content, { series: 'WEB-A' }), [1, 2]);
    assert.deepEqual(await demandOf(content, { series: '2' }), [10, null]);
    assert.deepEqual(await demandOf(content, { series: 'sum' }), [11, 2]);
  });
}

test('the decimal mark can be named', async () => {
  assert.deepEqual(await demandOf('12,5\n1,250', { decimal: 'comma' }), [12.5, 1.25]);
  assert.deepEqual(await demandOf('"1,250"\n"7"', { decimal: 'point' }), [1250, 7]);
  assert.deepEqual(await demandOf('1.200E+03\n1.300E+03'), [1200, 1300]);
});

test('a reply’s missing samples and NaN are gaps', async () => {
  assert.deepEqual(await demandOf(reply([{}, [5, 3, null, 'NaN', 4]])), [5, 3, null, null, 4]);
});

test('a reply that may hold rates or a running total needs --values', async () => {
  const rates = reply([{}, [0.5, 2]]);
  await assert.rejects(read(rates), /have fractions.*--values rate/);
  assert.deepEqual(await demandOf(rates, { values: 'rate' }), [30, 120]);
  assert.deepEqual(await demandOf(rates, { values: 'count' }), [0.5, 2]);
  await assert.rejects(read(reply([{}, [...Array(20).keys()]])), /climb.*--values counter/);
});

test('a counter gives its increases, and a restart is a gap', async () => {
  const { demand, times } = await read(reply([{ __name__: 'hits_total' }, [10, 15, 22, 30, 2, 6]]));
  assert.deepEqual([demand, times[0]], [[5, 7, 8, null, 4], START]);
});

test('any demand survives being written as counters', async () => {
  const demands = fc.array(fc.nat(1e6), { minLength: 1, maxLength: 20 });
  await fc.assert(
    fc.asyncProperty(demands, fc.nat(), async (demand, base) => {
      const totals = [base];
      for (const count of demand) totals.push(totals.at(-1) + count);
      const text = reply(...['a', 'b'].map((pod) => [{ __name__: 'hits_total', pod }, totals]));
      assert.deepEqual(
        await demandOf(text, { series: 'sum' }),
        demand.map((count) => 2 * count),
      );
    }),
    RUNS,
  );
});

for (const [content, message] of [
  ['{"status":"error","error":"bad step"}', /error from Prometheus: "bad step"/],
  ['{"data":{"resultType":"vector","result":[]}}', /single moment.*query_range/],
  [reply(), /no series/],
  [reply([{}, [1, -2]]), /sample 2 of \{\}: "-2"/],
  [reply([{}, [1]]).slice(0, -5), /not one whole JSON document/],
  ['{"warnings":[{"toString":1}],"resultType":{"toString":1}}', /is JSON, but/],
  ['{"name":"web"}', /is JSON, but/],
]) {
  test(`refuses JSON with ${message}`, () => assert.rejects(read(content), { name: 'EdgetideError', message }));
}

test('any JSON gives valid demand or a clear refusal', async () => {
  const part = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom('5', 1e9, 1e9 + 60));
  const result = fc.array(fc.record({ values: fc.array(fc.tuple(part, part), { maxLength: 3 }) }), { maxLength: 2 });
  const data = fc.oneof(part, fc.record({ resultType: fc.oneof(part, fc.constant('matrix')), result }));
  await fc.assert(
    fc.asyncProperty(data, async (data) => {
      const outcome = await read(JSON.stringify({ data })).catch((error) => error);
      assert.ok(outcome instanceof EdgetideError || outcome.demand.every((value) => value >= 0), outcome.stack);
    }),
    { ...RUNS, numRuns: 300 },
  );
});
