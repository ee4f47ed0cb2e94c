import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { existsSync, mkdirSync, readdirSync, readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { Header } from 'tar';
import { restoreBackup } from '../../cli/backup/restore-backup.ts';
import { writeBackup } from '../../cli/backup/write-backup.ts';
import { Store } from '../../fleet/state/store/store.ts';
import { runCommand } from '../cli/in-process.ts';
import { scratchDir } from '../support/scratch.ts';

function dataDirWith(files = {}) {
  const dataDir = scratchDir();
  new Store(dataDir).close();
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(join(dataDir, path, '..'), { recursive: true });
    writeFileSync(join(dataDir, path), content);
  }
  return dataDir;
}

function tarOf(...entries) {
  const blocks = entries.flatMap(({ content = '', ...fields }) => {
    const [header, body] = [new Header({ type: 'File', size: content.length, ...fields }), Buffer.from(content)];
    header.encode();
    return [header.block, body, Buffer.alloc(-body.length & 511)];
  });
  return gzipSync(Buffer.concat([...blocks, Buffer.alloc(1024)]));
}

const EMPTY = {
  size: 0,
  sha256: 'e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855',
  executable: false,
};
const store = { path: 'data/fleet.db' };
function manifestOf(changes = {}, ...paths) {
  const files = ['fleet.db', ...paths].map((path) => ({ path, ...EMPTY }));
  const manifest = { format: 1, edgetide: '0.1.0', created: '2026-01-01T00:00:00Z', store: 1, files, ...changes };
  return { path: 'edgetide-backup.json', content: JSON.stringify(manifest) };
}

const good = join(scratchDir(), 'good.tar.gz');
await writeBackup({ dataDir: dataDirWith({ 'flows.json': randomBytes(200_000) }), archive: good });
const whole = readFileSync(good);
const outside = join(scratchDir(), 'outside');

for (const [what, bytes, message] of [
  ['text', 'hello, world', /not an Edgetide backup/],
  ['an empty file', '', /cut short/],
  ['gzipped text', gzipSync('hello '.repeat(500)), /not an Edgetide backup/],
  ['another tar file', tarOf({ path: 'notes.txt', content: 'hi' }), /not an Edgetide backup/],
  ['half a backup', whole.subarray(0, whole.length / 2), /cut short/],
  ['a backup without its last byte', whole.subarray(0, -1), /cut short/],
  ['a backup with a changed byte', Buffer.from(whole.with(100_000, whole[100_000] ^ 1)), /damaged/],
  ['a newer format', tarOf(manifestOf({ format: 2, files: 'other' })), /has format 2.*Upgrade/],
  ['a newer store', tarOf(manifestOf({ store: 999 }), store), /store in .* has format 999.*Upgrade/],
  ['no store', tarOf(manifestOf({ files: [] })), /has no store/],
  ['a missing file', tarOf(manifestOf({}, 'flows.json'), store), /"flows.json" is missing/],
  ['an unlisted file', tarOf(manifestOf(), store, { path: 'data/../../x' }), /not as listed/],
  ['a file twice', tarOf(manifestOf(), store, store), /not as listed/],
  ['a path upwards', tarOf(manifestOf({}, '../../x'), store, { path: 'data/../../x' }), /not a path inside/],
  ['an absolute path', tarOf(manifestOf({}, outside), store), /not a path inside/],
  ['a link', tarOf(manifestOf(), { ...store, type: 'SymbolicLink', linkpath: outside }), /not as listed/],
]) {
  test(`restore refuses ${what}, and leaves nothing`, async () => {
    const [archive, parent] = [join(scratchDir(), 'backup'), scratchDir()];
    writeFileSync(archive, bytes);
    for (const dataDir of [join(parent, 'new'), parent]) {
      await assert.rejects(restoreBackup({ archive, dataDir }), { name: 'EdgetideError', message });
      assert.deepEqual([readdirSync(parent), existsSync(outside)], [[], false]);
    }
  });
}

test('restore replaces nothing', async () => {
  const dataDir = dataDirWith({ 'flows.json': 'mine' });
  await assert.rejects(restoreBackup({ archive: good, dataDir }), /is not empty/);
  await assert.rejects(restoreBackup({ archive: `${good}.none`, dataDir }), /There is no file/);
  assert.equal(readFileSync(join(dataDir, 'flows.json'), 'utf8'), 'mine');
});

test('nothing starts from a restore that was killed', async () => {
  const dataDir = dataDirWith({ '.restoring/access.json': '{}' });
  const { code, stderr } = await runCommand(['start', '--data-dir', dataDir, '--port', 0, '--dns-port', 0]);
  assert.equal(code, 1);
  assert.match(stderr, /^A restore into .* has not finished\. [^\n]*\n$/);
});

test('a backup that is refused, fails or is interrupted leaves the earlier one, and nothing else', async () => {
  const emptied = scratchDir();
  writeFileSync(join(emptied, 'fleet.db'), '');
  const [dataDir, broken, folder] = [dataDirWith(), scratchDir(), scratchDir()];
  const archive = join(folder, 'backup');
  writeFileSync(archive, 'earlier');
  writeFileSync(join(broken, 'fleet.db'), 'rubbish'.repeat(100));
  for (const [options, message] of [
    [{ force: false }, /exists\. Add --force/],
    [{ dataDir: scratchDir() }, /no fleet\.db in/],
    [{ dataDir: broken }, /is damaged/],
    [{ dataDir: emptied }, /is damaged: it is empty/],
    [{ archive: join(dataDir, 'backup') }, /inside the data directory/],
    [{ archive: folder }, /not a plain file/],
    [{ archive: join(folder, 'none/backup') }, /There is no folder/],
    [{ signal: AbortSignal.abort() }, /aborted/],
  ]) {
    await assert.rejects(writeBackup({ dataDir, archive, force: true, ...options }), message);
    assert.deepEqual([readdirSync(folder), readFileSync(archive, 'utf8')], [['backup'], 'earlier']);
  }
});

test('odd names, scripts and linked files come back, and installed packages do not', async () => {
  const long = `lib/${'é'.repeat(90)}/@a b.json`;
  const dataDir = dataDirWith({ [long]: 'deep', empty: '', 'node_modules/x/index.js': '' });
  const certificate = join(scratchDir(), 'live.pem');
  writeFileSync(certificate, 'linked');
  writeFileSync(join(dataDir, 'hook.sh'), '', { mode: 0o755 });
  const links = { 'certificate.pem': certificate, gone: outside, loop: dataDir };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, join(dataDir, name));

  const [archive, restored] = [join(scratchDir(), 'backup'), scratchDir()];
  assert.deepEqual((await writeBackup({ dataDir, archive })).skipped, ['gone', 'loop']);
  await restoreBackup({ archive, dataDir: restored });
  assert.deepEqual(readdirSync(restored).sort(), [
    '.fleet.db.used',
    'certificate.pem',
    'empty',
    'fleet.db',
    'hook.sh',
    'lib',
  ]);
  assert.equal(readFileSync(join(restored, long), 'utf8'), 'deep');
  assert.equal(readFileSync(join(restored, 'certificate.pem'), 'utf8'), 'linked');
  assert.equal(statSync(join(restored, 'hook.sh')).mode & 0o777, 0o700);
});
