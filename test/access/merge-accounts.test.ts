import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as fc from 'fast-check';
import { mergeAccounts } from '../../cli/auth/shared-accounts.ts';

const accountsOf = (hashes) => ({ users: [], tokens: Object.entries(hashes).map(([name, hash]) => ({ name, hash })) });
const merged = (...sides) =>
  Object.fromEntries(mergeAccounts(...sides.map(accountsOf)).tokens.map(({ name, hash }) => [name, hash]));

test('a removal on either side holds, and so does any change that only one side made', async () => {
  const side = fc.dictionary(fc.constantFrom('a', 'b', 'c'), fc.constantFrom('x', 'y', 'z'));
  const property = fc.property(side, side, side, (base, ours, theirs) => {
    const result = merged(base, ours, theirs);
    for (const name of 'abc') {
      if (base[name] && !(ours[name] && theirs[name])) assert.equal(result[name], undefined);
      if (base[name] === ours[name]) assert.equal(result[name], theirs[name]);
      if (base[name] === theirs[name]) assert.equal(result[name], ours[name]);
    }
    // As after a write to etcd whose answer was lost.
    assert.deepEqual(merged(base, ours, result), result);
  });
  await fc.assert(property, { seed: 5, numRuns: 500 });
});

test('a login that either side has turned on stays on', () => {
  const [on, off] = [accountsOf({}), { ...accountsOf({}), withoutLogin: true }];
  assert.deepEqual(mergeAccounts(off, off, off), off);
  for (const base of [on, off]) {
    assert.deepEqual([mergeAccounts(base, on, off), mergeAccounts(base, off, on)], [on, on]);
  }
});
