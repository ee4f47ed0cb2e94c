import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { createSarima, parseSarimaOrder } from '../../lib/forecast/sarima.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { PROPERTY_RUNS, sarima } from './helpers.ts';

test('spellings of one order share a label', () => {
  assert.equal(sarima(' (0, 1, 0) ', '0,01,0,10').label, 'SARIMA(0,1,0)(0,1,0)10');
  for (const none of ['', '0,0,0,0', '0,0,0,12']) assert.equal(sarima('1,1,1', none).label, 'SARIMA(1,1,1)');
});

const REFUSED: [string, string, RegExp][] = [
  ['0,1', '', /"0,1" is not 3 whole numbers/],
  ['0,-1,0', '', /not 3 whole numbers/],
  ['0,1.5,0', '', /not 3 whole numbers/],
  ['0,1,0', '0,1,0', /P,D,Q,m/],
  ['13,0,0', '', /p = 13.*0 to 12/],
  ['0,3,0', '', /d = 3.*0 to 2/],
  ['0,1,0', '0,1,0,1', /m = 1\./],
  ['0,1,0', '0,1,0,20161', /0 to 20160/],
  ['0,1,1', '0,1,1,288', /is 289, and the limit without AR terms is 170/],
  ['1,0,0', '1,0,0,96', /is 97, and the limit with AR terms is 64/],
  ['1,1,1', '0,1,0,2880', /needs 8641 samples, and the limit for a fit is 7000/],
];
for (const [order, seasonal, message] of REFUSED) {
  test(`(${order})(${seasonal}) is refused with the reason`, () => {
    assert.throws(() => parseSarimaOrder(order, seasonal), { name: 'EdgetideError', message });
  });
}

test('an order given as numbers is checked too', () => {
  assert.throws(() => createSarima({ p: 0.5, d: 0, q: 0, P: 0, D: 0, Q: 0, m: 0 }), /p = 0.5/);
});

test('any text gives the order it spells, or a clear refusal', async () => {
  const term = fc.oneof({ arbitrary: fc.nat(2).map(String), weight: 12 }, fc.nat(400).map(String), fc.string());
  const terms = (count: number): fc.Arbitrary<string> =>
    fc.array(term, { minLength: count, maxLength: count }).map(String);
  await fc.assert(
    fc.asyncProperty(terms(3), terms(4), async (order, seasonal) => {
      try {
        const { p, d, q } = parseSarimaOrder(order, seasonal);
        assert.deepEqual([p, d, q], order.match(/\d+/g)?.map(Number));
      } catch (error) {
        if (!(error instanceof EdgetideError)) throw error;
      }
    }),
    PROPERTY_RUNS,
  );
});
