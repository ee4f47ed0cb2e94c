import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Repeater } from '../../lib/support/repeater.ts';

test('a repeater that nobody stops does not keep its process alive', async () => {
  const timers = () => process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
  const before = timers();
  let runs = 0;
  const repeater = new Repeater(
    async () => void runs++,
    () => 1000,
  );
  await repeater.runSoon();
  assert.deepEqual([runs, timers()], [1, before]);
  await repeater.stop();
});
