import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { parseRequest } from '../../agent/network/haproxy/request-log.ts';
import { Rations } from '../../agent/network/rations.ts';
import { RequestTally } from '../../agent/network/request-tally.ts';

const WEB = { web: { limit: 2, patienceMs: 5000 } };

test('only an unbroken queue lifts a limit, and a renewal does not begin the wait again', () => {
  const rations = new Rations();
  const limitAfter = (queued, open, now) => {
    rations.replace(WEB, now);
    rations.observe('web', { queued, open, takers: 2 }, now);
    return rations.limitOf('web');
  };
  assert.deepEqual([limitAfter(1, 4, 0), limitAfter(0, 4, 4000), limitAfter(1, 4, 5000)], [2, 2, 2]);
  assert.deepEqual([limitAfter(1, 4, 10_000), limitAfter(0, 5, 11_000)], [undefined, undefined]);
  assert.deepEqual([limitAfter(0, 4, 12_000), limitAfter(0, 3, 13_000)], [undefined, 2]);
});

test('rations lapse unless they are renewed, and a quiet service is not watched', () => {
  const rations = new Rations();
  rations.replace(WEB, 0);
  rations.replace(WEB, 50_000);
  assert.deepEqual([rations.watched(59_000), rations.watched(61_000)], [['web'], []]);
  assert.deepEqual([rations.used('web', 62_000), rations.used('web', 62_001)], [true, false]);
  rations.lapse(79_000);
  assert.equal(rations.limitOf('web'), 2);
  rations.lapse(80_000);
  assert.deepEqual([rations.limitOf('web'), rations.watched(80_000)], [undefined, []]);
});

test('a logged request’s time at its instance leaves out every wait in the proxy', () => {
  const figures = (line) => {
    const request = parseRequest(`http-0 web-1 ${line} 1700000000123`);
    return request && [request.totalMs, request.servedMs, request.isError];
  };
  assert.deepEqual(figures('200 -- 0 1 300 2 353'), [353, 52, false]);
  assert.deepEqual(figures('500 -- +1 0 0 900 950'), [950, 50, true]);
  assert.deepEqual(figures('503 SC 0 0 -1 -1 0'), [0, undefined, true]);
  assert.deepEqual(figures('503 CQ 0 0 70 -1 70'), [70, undefined, false]);
  assert.equal(figures('101 -- 0 0 0 0 90000'), undefined);
  assert.equal(parseRequest('Proxy clients stopped (cumulated conns: FE: 1, BE: 0).'), undefined);
});

test('the mean in flight and the idle time are exact whenever no request that began in a span is open at its end', () => {
  const request = fc.tuple(fc.integer({ min: -3000, max: 999 }), fc.integer({ min: 1, max: 3000 }));
  const property = fc.property(fc.array(request), (drawn) => {
    const requests = drawn.filter(([from, to]) => from < to && (from < 0 || to < 1000));
    const tally = new RequestTally(-1000);
    tally.takeWork(new Map([['a', requests.filter(([from]) => from < 0).length]]), 0);
    const ended = requests.filter(([, to]) => to < 1000).sort(([, a], [, b]) => a - b);
    for (const [from, to] of ended)
      tally.add('web', { server: 'a', totalMs: to - from, servedMs: to - from, isError: false }, to);
    const { busy, answered, idleMs } = tally.takeWork(new Map([['a', requests.length - ended.length]]), 1000).get('a');
    const exact = requests.reduce((total, [from, to]) => total + Math.min(to, 1000) - Math.max(from, 0), 0) / 1000;
    assert.ok(Math.abs(busy - exact) < 1e-9 && answered === ended.length);
    const isIdle = (_, at) => !requests.some(([from, to]) => from <= at && at < to);
    assert.equal(idleMs, Array.from({ length: 1000 }).filter(isIdle).length);
  });
  fc.assert(property, { seed: 21 });
});
