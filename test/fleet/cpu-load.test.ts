import assert from 'node:assert/strict';
import { text } from 'node:stream/consumers';
import { describe, test } from 'node:test';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseService } from '../../lib/model/service.ts';
import { capacityPerInterval } from '../../lib/model/units.ts';
import { decide } from '../../lib/optimizer/decide.ts';
import { sendRequest } from '../../lib/support/http-request.ts';
import { instancesIn, settled, startBench } from '../support/bench.ts';
import { guestService } from '../support/samples.ts';
import { until } from '../support/until.ts';

const COST_MS = 20;
const PER_SECOND = 10;
const LIMIT_MS = 90_000;

/** A fifth of a core, in turn over the ready instances. Returns the function that stops it. */
function work(t, fleet) {
  let isOver = false;
  const sending = (async () => {
    for (let sent = 0; !isOver && sent < PER_SECOND * 200; sent++) {
      const ready = instancesIn(fleet, 'ready');
      const { address } = ready[sent % ready.length];
      const url = new URL(`http://${address}:${fleet.service('web').service.port}/work?ms=${COST_MS}`);
      await Promise.all([sendRequest(url, { headers: { connection: 'close' } }).then(text), sleep(1000 / PER_SECOND)]);
    }
  })();
  t.signal.addEventListener('abort', () => (isOver = true));
  return () => {
    isOver = true;
    return sending;
  };
}

describe('real processes with a known cost for each request', { concurrency: true }, () => {
  test('a service grows with the CPU that it uses and shrinks again, and lookups start no burst', async (t) => {
    const bench = await startBench(t);
    const { fleet } = bench;
    const events = [];
    fleet.subscribe((event) => {
      events.push(event);
      if (event.type === 'sample')
        fleet.setTarget(
          decide(undefined, { payload: event.demand }, fleet.scaling.input('web'), {}, event.time).decision,
        );
    });
    fleet.interval = 2;
    await fleet.apply(guestService({ capacity: '0.12 cpu', replicas: { min: 1, max: 3 } }));
    await settled(fleet, 1);
    const stop = work(t, fleet);
    for (let asked = 0; asked < 500; asked++) await bench.lookUp();
    await until('it has grown', () => instancesIn(fleet, 'ready').length >= 2, LIMIT_MS);
    await stop();
    assert.equal(bench.status().unit, 'cpu');
    const { demand, reason } = events.find(({ type, after }) => type === 'decision' && after > 1);
    assert.ok(demand > 120 && demand < 400, reason);
    await until('it has shrunk', () => bench.status().desired === 1, LIMIT_MS);
    assert.ok(!events.some(({ type }) => type === 'burst'));
  });

  test('the suggested capacity follows from that cost, and can be applied as it stands', async (t) => {
    const bench = await startBench(t);
    await bench.fleet.apply(guestService({ replicas: { min: 1, max: 1 } }));
    await settled(bench.fleet, 1);
    assert.deepEqual([bench.status().unit, bench.status().advice[0].capacity], ['connections', undefined]);
    const stop = work(t, bench.fleet);
    await until('there is a suggestion', () => bench.status().advice[0].capacity, LIMIT_MS);
    await stop();
    const [{ capacity, basis }] = bench.status().advice;
    t.diagnostic(`${capacity}: ${basis}`);
    // The server's own work on a request comes on top of the cost.
    const share = (capacityPerInterval(capacity, 1) * COST_MS) / 1000;
    assert.ok(share > 0.45 && share < 0.8, `${capacity}: ${basis}`);
    assert.equal(parseService({ ...guestService({}), capacity }).capacity, capacity);
  });
});
