import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { copyFileSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { packagePath } from '../../support/paths.ts';
import { scratchDir } from '../support/scratch.ts';

function isRefused(folder, source, name = 'thing') {
  const cwd = scratchDir();
  copyFileSync(packagePath('biome.json'), join(cwd, 'biome.json'));
  mkdirSync(join(cwd, folder));
  writeFileSync(join(cwd, folder, 'file.ts'), `import { ${name} } from '${source}';\n\nexport const used = ${name};\n`);
  const { stderr } = spawnSync(packagePath('node_modules/.bin/biome'), ['lint', '--vcs-enabled=false'], {
    cwd,
    encoding: 'utf8',
  });
  assert.match(stderr, /Checked \d+ file/);
  return stderr.includes('noRestrictedImports');
}

test('the linter holds each folder to the folders above it', () => {
  assert.equal(isRefused('fleet', '../optimizer/decide.ts'), false);
  assert.equal(isRefused('optimizer', '../fleet/fleet.ts'), true);
  assert.equal(isRefused('fleet', '../agent/agent.ts'), true);
  assert.equal(isRefused('model', 'node:fs'), true);
  assert.equal(isRefused('agent', 'node-red'), true);
  assert.equal(isRefused('nodes', 'node-red', 'start'), true);
});
