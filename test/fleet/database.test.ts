import assert from 'node:assert/strict';
import { cpSync, existsSync, readdirSync, readFileSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { test } from 'node:test';
import { eraseRemoved, openDatabase, setAside } from '../../lib/support/database.ts';
import { JsonTable, jsonTableSql } from '../../lib/support/json-table.ts';
import { seeded } from '../support/random.ts';
import { scratchDir } from '../support/scratch.ts';

const MIGRATIONS = [jsonTableSql('things')];

/** A database as kill -9 leaves it, with rows in the file and more in its log. */
function crashed() {
  const [live, left] = [scratchDir(), scratchDir()];
  const database = openDatabase(join(live, 'x.db'), MIGRATIONS);
  const things = new JsonTable(database, 'things');
  for (let key = 0; key < 100; key++) things.set(String(key), 'x'.repeat(500));
  database.exec('PRAGMA wal_checkpoint(TRUNCATE)');
  things.set('last', 1);
  cpSync(live, left, { recursive: true });
  database.close();
  return join(left, 'x.db');
}

const filesBeside = (path) => readdirSync(dirname(path)).map((name) => [name, readFileSync(join(dirname(path), name))]);

const HARMS = {
  emptied: (path) => truncateSync(path, 0),
  'cut in its header': (path) => truncateSync(path, 50),
  'cut in half': (path) => truncateSync(path, 32_768),
  deleted: (path) => rmSync(path),
  'given a bad page': (path) => writeFileSync(path, readFileSync(path).fill(0xff, 20_480, 24_576)),
};

for (const [name, harm] of Object.entries(HARMS)) {
  for (const stop of ['a crash', 'a clean stop']) {
    test(`a database that is ${name} after ${stop} is refused by name, and no file changes`, () => {
      const path = crashed();
      if (stop === 'a clean stop') openDatabase(path, MIGRATIONS).close();
      harm(path);
      const before = filesBeside(path);
      assert.throws(
        () => openDatabase(path, MIGRATIONS),
        (error) => error.path === path && error.message.includes(path),
      );
      assert.deepEqual(filesBeside(path), before);

      setAside(path, 0);
      openDatabase(path, MIGRATIONS).close();
      for (const [file, bytes] of before.filter(([file]) => file.startsWith('x.db'))) {
        assert.deepEqual(
          readFileSync(join(dirname(path), file.replace('.db', '.db.damaged-19700101T000000000Z'))),
          bytes,
        );
      }
    });
  }
}

test('a database opens whole after a crash, and a first start that failed leaves a folder that starts', () => {
  const database = openDatabase(crashed(), MIGRATIONS);
  assert.equal(new JsonTable(database, 'things').all().size, 101);
  database.close();

  const path = join(scratchDir(), 'x.db');
  writeFileSync(`${path}.new-0`, '');
  assert.throws(() => openDatabase(path, ['NOT SQL']), /Cannot open/);
  assert.ok(existsSync(path));
  openDatabase(path, MIGRATIONS).close();
});

test('no removed or replaced value stays in the file or its log, however rows have moved between pages', (t) => {
  const path = join(scratchDir(), 'x.db');
  const database = openDatabase(path, MIGRATIONS);
  t.after(() => database.close());
  database.exec('PRAGMA synchronous = OFF');
  const things = new JsonTable(database, 'things');
  const next = seeded(1);
  const random = (below) => Math.floor(next() * below);
  const live = new Map();
  for (let step = 0; step < 2000; step++) {
    const [key, mark] = [String(random(60)), random(10) < 4 ? undefined : `<secret ${step}>`];
    const removed = live.get(key);
    live.set(key, mark);
    if (mark) things.set(key, mark.repeat(2 + random(50)));
    else things.delete(key);
    if (!removed) continue;
    eraseRemoved(database, ['things']);
    for (const file of [path, `${path}-wal`]) assert.ok(!readFileSync(file).includes(removed), `${removed} in ${file}`);
  }
  assert.equal(things.all().size, [...live.values()].filter(Boolean).length);
});
