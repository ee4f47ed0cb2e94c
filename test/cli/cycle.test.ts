import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { assertCycle, emaCount, sarimaCount, watchReady } from '../support/cycle.ts';
import { startDemo } from './demo-driver.ts';

// Two demos and another test file share the processor, so instances get longer to boot than the demo's default
// gives them, and the two seldom scale up at the same moment.
describe('the paper’s cycle, with real processes', { concurrency: 2 }, () => {
  for (const [behaviour, predictor, count, interval, expected] of [
    ['SARIMA has 5 ready for each batch of 100 and 1 for each of 20, from batch 11', 'sarima', 21, 4, sarimaCount],
    ['EMA lags as its formula says', 'ema', 14, 5, emaCount],
  ]) {
    test(behaviour, async (t) => {
      const demo = await startDemo(t, ['--predictor', predictor, '--batches', count, '--interval', interval]);
      const stopWatching = watchReady(demo.client);
      const batches = await demo.batches();
      assert.equal(batches.length, count);
      await assertCycle(demo.client, batches, await stopWatching(), expected);
      assert.equal(demo.errors(), '');
    });
  }
});
