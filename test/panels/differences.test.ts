import assert from 'node:assert/strict';
import { test } from 'node:test';
import { comparedLines } from '../../dashboards/panels/services/differences.ts';

const marked = (yaml, other) => comparedLines(yaml, other).flatMap(({ differs }, at) => (differs ? at : []));

test('a line differs unless the other document has it in the same place', () => {
  const builds = (blue, green) => `builds:\n  blue:\n    image: ${blue}\n  green:\n    image: ${green}\n`;
  assert.deepEqual(marked(builds('a', 'b'), builds('a', 'b')), []);
  assert.deepEqual(marked(builds('b', 'b'), builds('a', 'b')), [2]);
  assert.deepEqual(marked('command:\n  - -v\n  - -v\n', 'command:\n  - -v\n'), [2]);
});
