import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { assertCycle, emaCount, sarimaCount } from '../support/cycle.ts';
import { until } from '../support/until.ts';
import { startDemo } from './demo-driver.ts';
import { sharedClock } from './shared-clock.ts';

const INTERVAL_MS = 30_000;

/**
 * Plays the load with every idle stretch skipped, and returns the instances that were ready for each batch. The clock
 * only skips once the flow has decided and its instances are ready, or once a batch has been served.
 */
async function playWithoutWaiting({ client, lines }, clock, first, count) {
  const served = () => lines.filter(({ type }) => type === 'batch');
  const seen = [];
  for (let start = first; seen.length < count; start += INTERVAL_MS) {
    clock.skipTo(start);
    const settled = async () => {
      const [{ desired, decision, instances }] = (await client.status()).services;
      const ready = instances.filter(({ state }) => state === 'ready');
      return (seen.length === 0 || decision?.time >= start) && ready.length === desired && ready;
    };
    seen.push({ time: start, ready: await until('the flow’s decision has been carried out', settled) });
    // Clients come from the middle of the interval, over a sixth of it.
    clock.skipTo(start + INTERVAL_MS / 2);
    // By its second answer the demo has followed that skip, and set its clients' timers.
    await client.status().then(() => client.status());
    clock.skipTo(start + INTERVAL_MS * 0.7);
    await until('the batch is served', () => served().length === seen.length);
  }
  return seen;
}

describe('the paper’s cycle, with real processes', { concurrency: 2 }, () => {
  for (const [behaviour, predictor, count, expected] of [
    ['SARIMA has 5 ready for each batch of 100 and 1 for each of 20, from batch 11', 'sarima', 21, sarimaCount],
    ['EMA lags as its formula says', 'ema', 14, emaCount],
  ]) {
    test(behaviour, async (t) => {
      const clock = sharedClock();
      // The demo has a whole interval to start in, and its load begins with the next.
      clock.skip(INTERVAL_MS - (clock.now() % INTERVAL_MS));
      const first = Math.round(clock.now() / INTERVAL_MS + 1) * INTERVAL_MS;
      const flags = ['--predictor', predictor, '--batches', count, '--interval', INTERVAL_MS / 1000];
      const demo = await startDemo(t, flags, { env: clock.env });
      const seen = await playWithoutWaiting(demo, clock, first, count);
      const batches = await demo.batches();
      assert.equal(batches.length, count);
      await assertCycle(demo.client, batches, seen, expected);
      assert.equal(demo.errors(), '');
    });
  }
});
