import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setImmediate } from 'node:timers/promises';
import { parseSarimaOrder } from '../../lib/forecast/sarima.ts';
import { createFitter, FITTER_DEFAULTS, type FitRequest } from '../../lib/forecast/sarima-pool.ts';

const OPTIONS = { ...FITTER_DEFAULTS, workerFile: new URL('./faulty-worker.ts', import.meta.url) };
const ANSWER = { values: [7] };

function request(behaviour: 'answer' | 'throw' | 'exit' | 'hang'): FitRequest {
  const steps = { answer: 1, throw: 2, exit: 3, hang: 4 }[behaviour];
  return { samples: [], order: parseSarimaOrder('1,0,1', ''), steps };
}

test('a crash fails only its own fit, and those behind it get a new thread', async () => {
  const { fit } = createFitter(OPTIONS);
  const results = await Promise.all([fit(request('throw')), fit(request('exit')), fit(request('answer'))]);
  assert.deepEqual(results, [{ failure: 'the fit crashed: out of bounds' }, { failure: 'the fit crashed' }, ANSWER]);
});

test('a fit that hangs times out, and the next gets a new thread', async (t) => {
  t.mock.timers.enable({ apis: ['setTimeout'] });
  const { fit } = createFitter(OPTIONS);
  const hanging = fit(request('hang'));
  await setImmediate();
  t.mock.timers.tick(OPTIONS.timeLimitMs);
  assert.deepEqual(await hanging, { failure: 'the fit timed out' });
  t.mock.timers.reset();
  assert.deepEqual(await fit(request('answer')), ANSWER);
});

test('a full queue turns fits away until it has room', async () => {
  const { fit } = createFitter({ ...OPTIONS, maxPending: 2 });
  const results = await Promise.all([1, 2, 3].map(() => fit(request('answer'))));
  assert.deepEqual(results, [ANSWER, ANSWER, { failure: 'too many fits are waiting' }]);
  assert.deepEqual(await fit(request('answer')), ANSWER);
});
