import assert from 'node:assert/strict';
import { test } from 'node:test';
import helper from 'node-red-node-test-helper';
import { DEFAULT_INTERVAL } from '../../lib/model/interval.ts';
import { NO_DNS, runFlow, shipped } from './flow.ts';

/** A loop with its fleet node, and then those that imports have brought. */
function withFleets(own, ...others) {
  const imported = others.map((form, index) => ({ id: `imported-${index}`, type: 'edgetide-fleet', ...form }));
  return [...shipped('loop', { ...NO_DNS, fleet: { interval: own } }), ...imported];
}

const warnings = () =>
  new Set(
    helper.log().args.flatMap(([{ type, msg }]) => (type === 'edgetide-fleet' && /interval/.test(msg) ? msg : [])),
  );

for (const [rule, own, other, expected, warned] of [
  ['a blank does not undo the interval before it', 7, { interval: '' }, 7],
  ['a blank takes the interval after it', '', { interval: 7 }, 7],
  ['all blank is the default', '', { interval: ' ' }, DEFAULT_INTERVAL],
  ['the same interval twice is no conflict', 7, { interval: '7' }, 7],
  ['a disabled node has no say', '', { interval: 7, d: true }, DEFAULT_INTERVAL],
  ['of two, the first holds', 7, { interval: 9 }, 7, 'Fleet nodes set intervals of 7 and 9 s. The first holds.'],
]) {
  test(`fleet nodes share one interval: ${rule}`, async (t) => {
    const run = await runFlow(t, withFleets(own, other));
    assert.equal(run.fleet().interval, expected);
    assert.deepEqual(warnings(), new Set(warned && [warned]));
  });
}

test('deleting the node that set the interval gives the default back', async (t) => {
  const run = await runFlow(t, withFleets('', { interval: 7 }));
  await run.redeploy(withFleets(''));
  assert.equal(run.fleet().interval, DEFAULT_INTERVAL);
});
