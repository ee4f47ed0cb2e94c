import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { runInNewContext } from 'node:vm';
import { packagePath } from '../../lib/support/paths.ts';
import manifest from '../../package.json' with { type: 'json' };

// The build writes this script's entry as text, so no compiler checks it.
test('the editor’s script adds its style, and registers every node', () => {
  const [styles, types] = [[], []];
  const editor = {
    URL,
    TextDecoder,
    TextEncoder,
    $: () => ({ text: (style) => ({ appendTo: () => styles.push(style) }) }),
    RED: { settings: {}, nodes: { registerType: (type) => types.push(type) } },
  };
  runInNewContext(readFileSync(packagePath('resources/forms.js'), 'utf8'), editor);
  assert.match(styles.join(), /\.edgetide-form/);

  const listed = Object.keys(manifest['node-red'].nodes);
  for (const type of listed) editor.registerEdgetideForm(type);
  assert.deepEqual(types, listed);
  assert.throws(() => editor.registerEdgetidePredictor('unknown'), /No predictor has the type unknown/);
});
