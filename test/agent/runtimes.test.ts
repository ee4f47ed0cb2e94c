import assert from 'node:assert/strict';
import { globSync, readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { test } from 'node:test';
import { loadDriver } from '../../agent/drivers/detect.ts';
import { RUNTIMES, runtimeOf } from '../../lib/model/runtimes.ts';
import { packagePath } from '../../lib/support/paths.ts';

test('every runtime has a driver, and every driver a runtime', async () => {
  const folders = globSync('*/index.ts', { cwd: packagePath('agent/drivers') }).map(dirname);
  assert.deepEqual(new Set(RUNTIMES.map((name) => runtimeOf(name).driver)), new Set(folders));
  for (const name of RUNTIMES) {
    assert.deepEqual(Object.keys(await loadDriver(name)), ['detect', 'checks'], name);
    assert.ok([undefined, ...RUNTIMES].includes(runtimeOf(name).alsoRuns), name);
  }
});

test('only a driver compares a runtime with a name; all other code asks its descriptor', () => {
  const comparison = new RegExp(`(runtime|name|wanted|offered) [!=]== '(${RUNTIMES.join('|')})'`);
  const sources = globSync('{agent,cli,dashboards,evaluation,fleet,lib,nodes}/**/*.{ts,tsx}', { cwd: packagePath('') });
  const comparing = sources.filter((file) => comparison.test(readFileSync(packagePath(file), 'utf8')));
  assert.ok(comparing.includes('agent/drivers/libvirt/driver.ts'), 'the search finds a comparison');
  assert.deepEqual(
    comparing.filter((file) => !/^agent\/drivers\/[^/]+\//.test(file)),
    [],
  );
});
