import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { tally } from '../../agent/connections/counter.ts';
import { attribute } from '../../fleet/demand/client-counts.ts';
import { adviseOn } from '../../fleet/hosts/advice.ts';
import { ConnectionLog } from '../../fleet/state/connections.ts';
import { capacityPerInterval } from '../../lib/model/units.ts';

const newLog = () => new ConnectionLog((id) => ({ id, service: 'web', site: 'default', host: 'a' }));

test('an agent reports the requests since its last reading, also when the proxy has begun again from zero', () => {
  let before;
  const reported = [500, 700, 700, 30].map((requests, begun) => {
    const counted = tally(before, { accepted: 10, open: 0, requests }, { begun, overlapped: false });
    before = counted.tally;
    return counted.connections.requests;
  });
  assert.deepEqual(reported, [0, 200, 0, 30]);
});

test('requests take the place of connections where they are counted, and the rest are added to them', () => {
  const log = newLog();
  log.report('a', { forwarded: { opened: 10, open: 2, requests: 1000 }, routed: { opened: 7, open: 0 } });
  log.report('a', { forwarded: { opened: 0, open: 2, requests: 500 } });
  assert.deepEqual(log.take().get('web'), { count: 1507, requests: 1500, uncounted: false, unheard: false });
  assert.deepEqual(log.of('forwarded'), { opened: 10, open: 2, requests: 1500 });
});

test('WebSockets that stay open count in every interval', () => {
  const log = newLog();
  log.report('a', { one: { opened: 0, open: 80, requests: 0 } });
  assert.deepEqual(log.take().get('web'), { count: 80, requests: 80, uncounted: false, unheard: false });
});

test('requests are divided among the sites whose clients sent them', () => {
  const served = new Map([['north', { count: 900, requests: 900, uncounted: false, unheard: false }]]);
  const clients = [200, 100].map((before, at) => ({
    site: ['north', 'south'][at],
    shares: { north: 1 },
    lookups: 0,
    before,
  }));
  assert.deepEqual(
    [...attribute(served, clients).values()].map(({ requests }) => requests),
    [600, 300],
  );
});

test('a suggestion fills 70% of the limit or of one core, goes by the slowest host, and waits for five readings', () => {
  const cost = (median, samples = 5) => ({ median, samples, per: 'request' });
  assert.equal(adviseOn('a', undefined, [cost(5)]).capacity, '140/s');
  assert.equal(adviseOn('a', 0.5, [cost(5), cost(10)]).capacity, '35/s');
  assert.equal(adviseOn('a', undefined, [cost(2000)]).capacity, '21/min');
  assert.deepEqual(adviseOn('a', 0.5, [cost(5, 4)]), {
    build: 'a',
    basis: 'It needs more load: half a minute with an instance at 5% CPU or more.',
  });
});

test('a suggestion is always a valid capacity, within a tenth below the exact rate', async () => {
  const cost = fc.double({ min: 0.001, max: 60_000, noNaN: true });
  const property = fc.asyncProperty(cost, fc.constantFrom(0.1, 1, 16), async (median, limit) => {
    const { capacity } = adviseOn('a', limit, [{ median, samples: 9, per: 'request' }]);
    const share = (capacityPerInterval(capacity, 1) * median) / (700 * limit);
    assert.ok(share > 0.9 && share < 1.000001, capacity);
  });
  await fc.assert(property, { seed: 10, numRuns: 500 });
});
