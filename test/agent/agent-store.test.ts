import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { chmodSync, globSync, readFileSync, rmSync, statSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { localAgent } from '../support/bench.ts';
import { edgetide, launch } from '../support/command.ts';
import { goneCommand, guestSpec, readyCommand } from '../support/samples.ts';
import { pidOfInstance, scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

let count = 0;
const flags = (dataDir) => [
  'agent',
  '--runtime',
  'process',
  '--port',
  0,
  '--address',
  '0.0.0.0',
  '--data-dir',
  dataDir,
];

async function start(t, dataDir) {
  const agent = await launch(t, flags(dataDir));
  const { url, tokenFile, fingerprint } = agent.started;
  const token = readFileSync(tokenFile, 'utf8').trim();
  const client = new AgentClient({ url: url.replace('0.0.0.0', '127.0.0.1'), token, fingerprint });
  t.after(() => client.close());
  return { ...agent, client };
}

/** An agent that has been stopped with `signal`, and whose instance still runs. */
async function leftRunning(t, signal) {
  const dataDir = scratchDir();
  const id = `kept-${process.pid}-${count++}`;
  t.after(() => pidOfInstance(id) && process.kill(pidOfInstance(id), 'SIGKILL'));
  const { client, stop, started } = await start(t, dataDir);
  await client.command(id, readyCommand());
  await until('it is ready', async () => (await client.state()).instances[0].state === 'ready');
  const state = await client.state();
  await stop(signal);
  return { dataDir, id, state, started, pid: pidOfInstance(id), path: join(dataDir, 'agent.db') };
}

const removeAll = (pattern, cwd) => {
  for (const name of globSync(pattern, { cwd })) rmSync(join(cwd, name));
};

describe('an agent’s state', { concurrency: 2 }, () => {
  for (const [fault, signal, damage] of [
    ['emptied', 'SIGKILL', (path) => truncateSync(path)],
    ['cut', 'SIGTERM', (path) => truncateSync(path, 6000)],
    ['overwritten', 'SIGTERM', (path) => writeFileSync(path, readFileSync(path).fill('x', 4096))],
    ['deleted', 'SIGTERM', (path) => rmSync(path)],
  ]) {
    test(`with agent.db ${fault}, the agent keeps its instance, ID and certificate, and names the file`, async (t) => {
      const { dataDir, path, id, pid, state, started } = await leftRunning(t, signal);
      damage(path);
      const damaged = fault === 'deleted' ? Buffer.alloc(0) : readFileSync(path);
      const agent = await start(t, dataDir);
      const { host, instances } = await agent.client.state();
      assert.deepEqual([instances, pidOfInstance(id)], [state.instances, pid]);
      assert.deepEqual([host.agentId, agent.started.fingerprint], [state.host.agentId, started.fingerprint]);
      assert.ok(host.runtimes[0].warning.startsWith(`${path} was damaged or missing`));
      await until('it has logged that', () => agent.errors().includes(`${path} was damaged`));
      assert.deepEqual(readFileSync(globSync(`${path}.damaged-*Z`)[0]), damaged);
      removeAll('agent.db.damaged-*', dataDir);
      await until('the warning has gone', async () => !(await agent.client.state()).host.runtimes[0].warning);
    });
  }

  test('with the log of agent.db emptied after a crash, the agent keeps its instance', async (t) => {
    const { dataDir, path, id, pid, state } = await leftRunning(t, 'SIGKILL');
    truncateSync(`${path}-wal`);
    const { client } = await start(t, dataDir);
    assert.deepEqual([(await client.state()).instances, pidOfInstance(id)], [state.instances, pid]);
  });

  test('with no usable copy, the agent stops nothing until its owner says so', async (t) => {
    const { dataDir, path, id, pid, state } = await leftRunning(t, 'SIGTERM');
    for (const name of globSync(`${path}*`)) truncateSync(name);
    const refusals = [await edgetide(flags(dataDir), { timeout: 20_000 })];
    removeAll('{agent.db*,.agent.db*}', dataDir);
    refusals.push(await edgetide(flags(dataDir), { timeout: 20_000 }));
    for (const { code, stderr } of refusals) {
      assert.ok(code === 1 && stderr.includes(path) && stderr.includes(`touch ${dataDir}/start-afresh`), stderr);
    }
    assert.equal(pidOfInstance(id), pid);

    writeFileSync(join(dataDir, 'start-afresh'), '');
    const { host, instances } = await (await start(t, dataDir)).client.state();
    assert.deepEqual([instances, pidOfInstance(id), host.agentId], [[], undefined, state.host.agentId]);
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
