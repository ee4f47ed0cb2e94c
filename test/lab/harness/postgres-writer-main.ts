// Inserts numbered rows from inside a lab machine, and prints each that the server has acknowledged.
import { execFile } from 'node:child_process';
import { Resolver } from 'node:dns/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

const { nameServer, name, psql, seconds } = JSON.parse(process.argv[2]);
const resolver = new Resolver({ timeout: 1000, tries: 1 });
resolver.setServers([`${nameServer.address}:${nameServer.port}`]);

for (let row = 1; performance.now() < seconds * 1000; row++) {
  try {
    const [address] = await resolver.resolve4(name);
    // As an application would, it makes its table if there is none, and so writes happily to an empty volume.
    const statement = `CREATE TABLE IF NOT EXISTS entries (n int); INSERT INTO entries VALUES (${row})`;
    await promisify(execFile)(psql, ['-h', address, '-U', 'postgres', '-Xqc', statement], { timeout: 3000 });
    console.log(JSON.stringify({ row }));
  } catch {
    // It was not acknowledged, so it may be lost.
  }
  await sleep(100);
}
