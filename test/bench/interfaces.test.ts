import assert from 'node:assert/strict';
import { test } from 'node:test';
import { checkCommands } from './interfaces/commands.ts';
import { checkCovered } from './interfaces/coverage.ts';
import { addressOf, requestsOf } from './interfaces/requests.ts';

test('every route and command is timed, or left out with a reason', () => {
  const titles = requestsOf({ spare: { name: 'spare' }, board: 'board' }).map((request) => addressOf(request).title);
  assert.deepEqual(titles, [...new Set(titles)]);
  assert.doesNotThrow(checkCommands);
});

test('one that is forgotten, unknown or in both lists is named', () => {
  assert.throws(() => checkCovered(['a', 'b', 'c'], ['a', 'a'], { why: ['b'] }), /Time c, or give a reason/);
  assert.throws(() => checkCovered(['a'], ['a'], { why: ['b'] }), /b does not exist/);
  assert.throws(() => checkCovered(['a'], ['a'], { why: ['a'] }), /a does not exist, or is listed twice/);
});
