import assert from 'node:assert/strict';
import { test } from 'node:test';
import { bottleneckWarning, wasOverloaded } from '../../evaluation/experiment/generator/bottleneck.ts';
import { batchArrivals, rateArrivals } from '../../evaluation/experiment/load.ts';

test('a batch is spread evenly, and a rate stops short of its end', () => {
  assert.deepEqual(batchArrivals(4, 1000), [0, 250, 500, 750]);
  assert.deepEqual(batchArrivals(2, 0), [0, 0]);
  assert.deepEqual(batchArrivals(0, 1000), []);
  assert.deepEqual(rateArrivals(4, 1), [0, 250, 500, 750]);
  assert.deepEqual(rateArrivals(0.5, 5), [0, 2000, 4000]);
  assert.deepEqual(rateArrivals(0, 5), []);
  assert.equal(rateArrivals(1.1, 100).length, 110);
});

test('arrivals that make no sense, or are too many, are refused', () => {
  assert.throws(() => batchArrivals(1.5, 0), /whole number/);
  assert.throws(() => batchArrivals(1, -1), /0 or more/);
  assert.throws(() => rateArrivals(Number.NaN, 1), /0 or more/);
  assert.throws(() => rateArrivals(1e9, 1e9), /the limit is 500000/);
  assert.throws(() => batchArrivals(1e12, 0), /the limit is 500000/);
});

function warningOf(count, fields, overloaded = 0) {
  const requests = Array.from({ length: 100 }, (_, i) => ({ time: i, lag: 1, bytes: 0, ...(i < count && fields) }));
  return bottleneckWarning({ requests, overloaded });
}

test('a few late or crowded clients, or a failing service, are not the generator’s fault', () => {
  assert.equal(warningOf(5, { lag: 900 }, 5), undefined);
  assert.equal(warningOf(100, { error: 'download: ECONNREFUSED' }), undefined);
  assert.equal(bottleneckWarning({ requests: [], overloaded: 0 }), undefined);
});

test('a warning gives each sign, and its remedy', () => {
  assert.match(warningOf(6, { lag: 900 }), /6 of 100 clients began over 50 ms late, by up to 900 ms.*idle cores/);
  assert.match(warningOf(0, {}, 6), /6 of 100 clients ran in a thread that was over 90% busy.*idle cores/);
  assert.match(warningOf(1, { error: 'download: EADDRNOTAVAIL' }), /out of local ports.*ip_local_port_range/);
  assert.match(warningOf(1, { error: 'lookup: EMFILE' }, 50), /busy; 1 of 100.*idle cores and raise the limit/);
});

test('a client is crowded only if its thread was busy for long enough to tell', () => {
  assert.equal(wasOverloaded({ active: 950, idle: 50 }), true);
  assert.equal(wasOverloaded({ active: 500, idle: 500 }), false);
  assert.equal(wasOverloaded({ active: 3, idle: 0 }), false);
});
