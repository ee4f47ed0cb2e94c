import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { globSync, mkdtempSync, readdirSync, readFileSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { backOffMs } from '../../lib/support/back-off.ts';
import { BoundedMap } from '../../lib/support/bounded-map.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { replaceFile, replaceFileSync } from '../../lib/support/replace-file.ts';

test('a back-off doubles from its first wait to its longest', () => {
  const waits = [0, 1, 2, 3, 4, 5000].map((failures) => backOffMs(failures, 100, 500));
  assert.deepEqual(waits, [0, 100, 200, 400, 500, 500]);
});

test('a bounded map drops the entry that was set longest ago', () => {
  const dropped: unknown[] = [];
  const map = new BoundedMap(2, (key) => dropped.push(key));
  map.set('a', 1).set('b', 2).set('a', 3).set('c', 4);
  assert.deepEqual([...map].flat(), ['a', 3, 'c', 4]);
  assert.deepEqual(dropped, ['b']);
});

for (const replace of [replaceFile, replaceFileSync]) {
  test(`${replace.name} sets the mode, and keeps the old content if the disk takes only part of the new`, async (t) => {
    const dir = mkdtempSync(join(tmpdir(), 'edgetide-'));
    t.after(() => rmSync(dir, { recursive: true }));
    const path = join(dir, 'file');
    await replace(path, 'old', { mode: 0o600 });
    assert.equal(statSync(path).mode & 0o777, 0o600);

    const script = `const { ${replace.name}: replace } = await import(process.argv[1]);
      await replace(process.argv[2], 'x'.repeat(5000));`;
    const module = import.meta.resolve('../../lib/support/replace-file.ts');
    const node = [process.execPath, '--input-type=module', '-e', script, module, path];
    const { stderr } = spawnSync('sh', ['-c', 'ulimit -f 1; exec "$@"', 'sh', ...node]);
    assert.match(String(stderr), /EFBIG/);
    assert.equal(readFileSync(path, 'utf8'), 'old');
    assert.deepEqual(readdirSync(dir), ['file']);
  });
}

test('every thread of the product starts through startThread, which keeps V8 from freeing WebAssembly code twice', () => {
  const sources = globSync('{agent,cli,dns-lb,evaluation,fleet,lib,nodes,repository}/**/*.ts', { cwd: packagePath() });
  const starters = sources.filter((path) => readFileSync(packagePath(path), 'utf8').includes('new Worker('));
  assert.deepEqual(starters, ['lib/support/threads.ts']);
});
