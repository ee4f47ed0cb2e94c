import assert from 'node:assert/strict';
import { execFileSync, spawn } from 'node:child_process';
import { closeSync, existsSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { Client } from '../../lib/client/client.ts';
import { localAgent, lookUp } from '../support/bench.ts';
import { BIN, edgetide } from '../support/command.ts';
import { guestService } from '../support/samples.ts';
import { scratchDir, sparePort } from '../support/scratch.ts';
import { until } from '../support/until.ts';

test('on a full disk the orchestrator says so, claims nothing unstored, restarts, and catches up', async (t) => {
  const disk = scratchDir();
  execFileSync('mount', ['-t', 'tmpfs', '-o', 'size=12m,mode=700', 'tmpfs', disk]);
  const [dataDir, filler] = [join(disk, 'data'), join(disk, 'filler')];
  const [port, dnsPort] = [sparePort(), sparePort()];
  const url = `http://127.0.0.1:${port}/`;
  const client = new Client(url);
  // Its log is on the same disk, as with `edgetide start 2>> log`.
  const log = openSync(join(disk, 'log'), 'a');
  const agent = await localAgent({ name: 'a', dataDir: scratchDir() });
  let child;
  const stop = async (signal) => {
    child.kill(signal);
    await until('it has ended', () => child.exitCode !== null || child.signalCode !== null);
  };
  const start = async () => {
    const flags = [
      '--data-dir',
      dataDir,
      '--port',
      port,
      '--dns-port',
      dnsPort,
      '--interval',
      0.5,
      '--log-level',
      'debug',
    ];
    child = spawn(process.execPath, [BIN, 'start', ...flags.map(String)], { stdio: ['ignore', 'ignore', log] });
    const answers = () => {
      assert.equal(child.exitCode, null, 'it has ended');
      return client.status().catch(() => undefined);
    };
    await until('it answers', answers, 90_000);
  };
  t.after(async () => {
    await stop('SIGKILL');
    await agent.close({ removeInstances: true });
    closeSync(log);
    execFileSync('umount', [disk]);
  });
  const run = (...args) => edgetide([...args, '--url', url]);
  const note = join(dataDir, 'running.json');
  const isAnnounced = () => existsSync(note) && JSON.parse(readFileSync(note, 'utf8')).pid === child.pid;
  const fill = () => assert.throws(() => writeFileSync(filler, Buffer.alloc(2 ** 24), { flag: 'a' }), /ENOSPC/);
  const isFull = new RegExp(`The disk that holds ${dataDir} is full`);
  const waits = async () => /waits in memory/.test((await client.status()).warnings?.join());
  const samples = async () => (await client.history('web', 1000)).samples.map(({ time }) => time);

  await start();
  await client.addHost({ url: agent.url, token: agent.token });
  await client.apply(guestService());
  const addresses = await until('it is in DNS', async () => {
    const found = await lookUp(dnsPort);
    return found.length > 0 && found;
  });

  fill();
  assert.match((await run('status')).stdout, isFull);
  await until('a write has failed', waits);
  const file = join(scratchDir(), 'shop.json');
  writeFileSync(file, JSON.stringify(guestService({ name: 'shop' })));
  for (const command of [
    ['scale', 'web', 1],
    ['pin', 'web', 2],
    ['apply', file],
    ['delete', 'web'],
  ]) {
    const { code, stdout, stderr } = await run(...command);
    assert.deepEqual([code, stdout], [1, ''], command[0]);
    assert.match(stderr, isFull);
  }

  await stop('SIGKILL');
  fill();
  await start();
  assert.deepEqual(await lookUp(dnsPort), addresses);
  assert.match((await run('status')).stdout, isFull);
  await until('a write has failed', waits);
  assert.ok(isAnnounced());
  const before = (await samples()).length;
  await until('it has gone on counting', async () => (await samples()).length > before + 2);
  const counted = await samples();

  rmSync(filler);
  await until('it has recovered', async () => (await client.status()).warnings === undefined);
  await stop('SIGKILL');
  await start();
  assert.deepEqual((await samples()).slice(0, counted.length), counted);
  assert.equal((await run('scale', 'web', 1)).code, 0);

  // A clean stop takes the note and the write-ahead log away, so this start can write neither.
  await stop('SIGINT');
  fill();
  await start();
  assert.deepEqual(await lookUp(dnsPort), addresses);
  assert.match((await client.status()).warnings.join(), isFull);
  rmSync(filler);
  await until('it has written its note', isAnnounced);
});
