import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, globSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { localAgent } from '../support/bench.ts';
import { launch } from '../support/command.ts';
import { goneCommand, guestSpec, readyCommand } from '../support/samples.ts';
import { pidOfInstance, scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

let count = 0;

async function start(t, dataDir) {
  const agent = await localAgent({ dataDir, address: '0.0.0.0' });
  let closed;
  const close = () => (closed ??= agent.close());
  t.after(close);
  return { ...agent, close };
}

/** An agent that has stopped, and whose instance still runs. After a crash its last writes are only in the logs. */
async function leftRunning(t, ending) {
  const dataDir = scratchDir();
  const id = `kept-${process.pid}-${count++}`;
  t.after(() => pidOfInstance(id) && process.kill(pidOfInstance(id), 'SIGKILL'));
  const { instances, info, fingerprint, close } = await start(t, dataDir);
  instances.command(id, readyCommand());
  await until('it is ready', () => instances.reports()[0].state === 'ready');
  const before = { dataDir, id, reports: instances.reports(), agentId: info.agentId, fingerprint };
  // Another process copies them, since closing a file here would drop the agent's lock on it.
  const copyFiles = (from, to) => execFileSync('sh', ['-c', 'cp "$0"/agent.db* "$1"', from, to]);
  const asTheyWere = scratchDir();
  copyFiles(dataDir, asTheyWere);
  await close();
  if (ending === 'crash') copyFiles(asTheyWere, dataDir);
  return { ...before, pid: pidOfInstance(id), path: join(dataDir, 'agent.db') };
}

const removeAll = (pattern, cwd) => {
  for (const name of globSync(pattern, { cwd })) rmSync(join(cwd, name));
};

describe('an agent’s state', { concurrency: true }, () => {
  for (const [fault, ending, damage] of [
    ['emptied', 'crash', (path) => truncateSync(path)],
    ['cut', 'stop', (path) => truncateSync(path, 6000)],
    ['overwritten', 'stop', (path) => writeFileSync(path, readFileSync(path).fill('x', 4096))],
    ['deleted', 'stop', (path) => rmSync(path)],
  ]) {
    test(`with agent.db ${fault}, the agent keeps its instance, ID and certificate, and names the file`, async (t) => {
      const { dataDir, path, id, pid, reports, agentId, fingerprint } = await leftRunning(t, ending);
      damage(path);
      const damaged = fault === 'deleted' ? Buffer.alloc(0) : readFileSync(path);
      const agent = await start(t, dataDir);
      assert.deepEqual([agent.instances.reports(), pidOfInstance(id)], [reports, pid]);
      assert.deepEqual([agent.info.agentId, agent.fingerprint], [agentId, fingerprint]);
      assert.ok(agent.info.runtimes[0].warning.startsWith(`${path} was damaged or missing`));
      assert.deepEqual(readFileSync(globSync(`${path}.damaged-*Z`)[0]), damaged);
      removeAll('agent.db.damaged-*', dataDir);
      await until('the warning has gone', () => !agent.info.runtimes[0].warning);
    });
  }

  test('with the log of agent.db emptied after a crash, the agent keeps its instance', async (t) => {
    const { dataDir, path, id, pid, reports } = await leftRunning(t, 'crash');
    truncateSync(`${path}-wal`);
    const { instances } = await start(t, dataDir);
    assert.deepEqual([instances.reports(), pidOfInstance(id)], [reports, pid]);
  });

  test('the command logs that agent.db was damaged', async (t) => {
    const dataDir = scratchDir();
    await (await localAgent({ dataDir })).close();
    truncateSync(join(dataDir, 'agent.db'));
    const agent = await launch(t, ['agent', '--runtime', 'process', '--port', 0, '--data-dir', dataDir]);
    await until('it has logged that', () => agent.errors().includes(`${dataDir}/agent.db was damaged`));
  });

  test('with no usable copy, the agent stops nothing until its owner says so', async (t) => {
    const { dataDir, path, id, pid, agentId } = await leftRunning(t, 'stop');
    const isRefusal = ({ message }) => message.includes(path) && message.includes(`touch ${dataDir}/start-afresh`);
    for (const name of globSync(`${path}*`)) truncateSync(name);
    await assert.rejects(localAgent({ dataDir }), isRefusal);
    removeAll('{agent.db*,.agent.db*}', dataDir);
    await assert.rejects(localAgent({ dataDir }), isRefusal);
    assert.equal(pidOfInstance(id), pid);

    writeFileSync(join(dataDir, 'start-afresh'), '');
    const { info, instances } = await start(t, dataDir);
    assert.deepEqual([instances.reports(), pidOfInstance(id), info.agentId], [[], undefined, agentId]);
    assert.deepEqual(globSync('start-afresh', { cwd: dataDir }), []);
  });

  test('a removed instance’s secret leaves every file', async (t) => {
    const dataDir = scratchDir();
    const agent = await localAgent({ dataDir });
    t.after(() => agent.close({ removeInstances: true }));
    const value = Buffer.from('correct horse battery staple').toString('base64');
    // Another process reads them, since closing a file here would drop the agent's lock on it.
    const holders = () =>
      execFileSync('sh', ['-c', 'grep -rlF "$0" "$1" || true', value, dataDir], { encoding: 'utf8' });
    const spec = guestSpec({ secretEnv: { WORD: 'word' } });
    agent.instances.command('secretive', { ...readyCommand(spec), secrets: { word: value } });
    assert.match(holders(), /agent\.db/);
    agent.instances.command('secretive', goneCommand());
    await until('no file has it', () => holders() === '');
  });

  test('files that others could read are closed to them', async (t) => {
    const dataDir = scratchDir();
    await (await localAgent({ dataDir })).close();
    const paths = ['token', 'agent.db', 'processes'].map((name) => join(dataDir, name));
    for (const path of paths) chmodSync(path, 0o755);
    const agent = await localAgent({ dataDir });
    t.after(() => agent.close());
    for (const path of paths) assert.equal(statSync(path).mode & 0o77, 0, path);
  });
});
