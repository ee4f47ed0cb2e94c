import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { referenceFiles } from '../../deploy/scripts/reference/files.ts';
import { packagePath } from '../../lib/support/paths.ts';

test('the reference is what `npm run reference` writes', async () => {
  const files = await referenceFiles();
  assert.deepEqual(readdirSync(packagePath('docs/reference')).sort(), Object.keys(files).sort());
  for (const [name, text] of Object.entries(files)) {
    const written = readFileSync(packagePath(`docs/reference/${name}`), 'utf8');
    assert.ok(written === text, `docs/reference/${name} is out of date. Run \`npm run reference\`.`);
  }
});
