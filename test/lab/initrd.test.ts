import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { addToInitrd } from '../../agent/guests/initrd.ts';
import { scratchDir } from '../support/scratch.ts';

const NOW = 1_800_000_000_000;
const placed = (path, content, mode = 0o644) => ({ path, content: Buffer.from(content), mode, owner: 0 });

/** BusyBox's cpio, like a guest's, makes no missing folder unless it is told to. */
function cpio(cwd, args, input) {
  return execFileSync('busybox', ['cpio', ...args], { cwd, input, stdio: 'pipe' });
}

test('cpio finds the image’s files and the owner’s in one archive, and the owner’s win', () => {
  const paths = fc.constantFrom('/site/index.html', '/a', '/etc/déjà vu/key', '/site/css/ab', '/TRAILER!!!.txt');
  const files = fc.uniqueArray(fc.tuple(paths, fc.uint8Array({ maxLength: 9 })), { selector: ([path]) => path });
  const property = fc.property(fc.boolean(), files, (hasOwn, given) => {
    const [source, target] = [scratchDir(), scratchDir()];
    const initrd = join(source, 'initrd');
    const expected = new Map(hasOwn ? ['/site/index.html', '/site/kept'].map((path) => [path, 'TRAILER!!!\0']) : []);
    mkdirSync(join(source, 'site'));
    for (const [path, content] of expected) writeFileSync(join(source, path), content);
    if (hasOwn) writeFileSync(initrd, cpio(source, ['-o', '-H', 'newc'], 'site\nsite/index.html\nsite/kept\n'));
    addToInitrd(
      initrd,
      given.map(([path, content]) => placed(path, content)),
      NOW,
    );
    cpio(target, ['-i', '-u'], readFileSync(initrd));
    for (const [path, content] of new Map([...expected, ...given])) {
      assert.deepEqual(readFileSync(join(target, path)), Buffer.from(content), path);
    }
  });
  fc.assert(property, { seed: 19, numRuns: 25 });
});

test('a file has its mode and the time of its start, in an archive that only the agent can read', () => {
  const dir = scratchDir();
  addToInitrd(join(dir, 'initrd'), [placed('/key', 'secret', 0o400)], NOW);
  cpio(dir, ['-i', '-m'], readFileSync(join(dir, 'initrd')));
  const { mode, mtimeMs } = statSync(join(dir, 'key'));
  assert.deepEqual([mode & 0o777, mtimeMs, statSync(join(dir, 'initrd')).mode & 0o777], [0o400, NOW, 0o600]);
});

test('an initrd that is compressed or cut short is refused', () => {
  const path = join(scratchDir(), 'initrd');
  addToInitrd(path, [placed('/a', 'x'.repeat(500))], NOW);
  const whole = readFileSync(path);
  for (const bytes of [gzipSync(whole), whole.subarray(0, 300)]) {
    writeFileSync(path, bytes);
    assert.throws(() => addToInitrd(path, [placed('/b', '')], NOW), /not a whole, uncompressed cpio archive/);
  }
});
