import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { test } from 'node:test';
import { snapshotStore } from '../../cli/backup/snapshot-store.ts';
import { scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

test('every snapshot of a store under constant writes is of one moment, as is that of a killed writer', async (t) => {
  const [source, folder] = [join(scratchDir(), 'fleet.db'), scratchDir()];
  const writer = spawn(process.execPath, [join(import.meta.dirname, 'busy-writer.ts'), source]);
  t.after(() => writer.kill('SIGKILL'));
  await once(writer.stdout, 'data');
  const movesInSnapshot = () => {
    const target = join(folder, 'snapshot.db');
    assert.equal(snapshotStore(source, target), 1);
    assert.deepEqual(readdirSync(folder), ['snapshot.db']);
    const database = new DatabaseSync(target);
    const { sum, moves } = database.prepare('SELECT sum(balance) AS sum, sum(moves) AS moves FROM accounts').get();
    database.close();
    rmSync(target);
    assert.equal(sum, 0);
    return moves;
  };

  const moves = [];
  await until('there are enough snapshots', () => {
    try {
      return moves.push(movesInSnapshot()) === 40;
    } catch (error) {
      // On a busy machine this writer can outrun every attempt, and saying so is right.
      assert.match(error.message, /changes faster than it can be copied/);
      return false;
    }
  });
  writer.kill('SIGKILL');
  await once(writer, 'exit');
  moves.push(movesInSnapshot());
  assert.deepEqual(
    moves,
    moves.toSorted((a, b) => a - b),
  );
  assert.ok(moves.at(-1) > moves[0]);
});

test('a damaged store is refused', () => {
  const source = join(scratchDir(), 'fleet.db');
  writeFileSync(source, 'not a database '.repeat(100));
  assert.throws(() => snapshotStore(source, join(scratchDir(), 'copy.db')), /fleet\.db is damaged/);
});
