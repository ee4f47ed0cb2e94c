import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Failures } from '../../fleet/state/failures.ts';

test('a service’s latest failure takes in the output that its agent read later', () => {
  const failures = new Failures([{ release: 'r' }]);
  const starting = { id: 'web-1', host: 'a', release: 'r', state: 'starting' };
  const failed = { ...starting, state: 'failed', reason: 'It crashed.' };
  failures.observe(starting, failed, 0);
  failures.observe(failed, { ...failed, reason: 'It crashed. Last output: boom' }, 1);
  assert.equal(failures.latest(2), 'web-1 failed on a: It crashed. Last output: boom');
  assert.equal(failures.backOff('a', 'r').failedStarts, 1);
});
