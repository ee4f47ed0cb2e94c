// Moves money between accounts without pause, in a store that is locked as an orchestrator's is. The sum stays 0.
import { inTransaction, openDatabase } from '../../lib/support/database.ts';

const ACCOUNTS = 4000;
const database = openDatabase(process.argv[2], [
  `CREATE TABLE accounts (id INTEGER PRIMARY KEY, balance INTEGER, moves INTEGER, padding BLOB);
   WITH RECURSIVE ids(id) AS (SELECT 0 UNION ALL SELECT id + 1 FROM ids WHERE id < ${ACCOUNTS - 1})
   INSERT INTO accounts SELECT id, 0, 0, zeroblob(2000) FROM ids;`,
]);
// Far more often than the default, so that many copies overlap a checkpoint.
database.exec('PRAGMA wal_autocheckpoint = 50');
const move = database.prepare('UPDATE accounts SET balance = balance + ?, moves = moves + 1 WHERE id = ?');
console.log('writing');
for (let turn = 1; turn < 200_000; turn++) {
  inTransaction(database, () => {
    move.run(turn, turn % 100);
    move.run(-turn, ACCOUNTS - 1 - (turn % 100));
  });
  await new Promise((done) => setTimeout(done, 1));
}
