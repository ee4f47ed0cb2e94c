import assert from 'node:assert/strict';
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { describe, test } from 'node:test';
import { detectProcesses } from '../../agent/drivers/process/index.ts';
import { statOf } from '../../agent/system/procfs.ts';
import { AgentClient } from '../../fleet/hosts/agent-client.ts';
import { localAgent } from '../support/bench.ts';
import { goneCommand, guestSpec, readyCommand } from '../support/samples.ts';
import { pidOfInstance, processesWith, scratchDir } from '../support/scratch.ts';
import { until } from '../support/until.ts';

let count = 0;
const newId = () => `web-${process.pid}-${count++}`;

async function open(t, changes) {
  const agent = await localAgent(changes);
  let closed = false;
  t.after(() => closed || agent.close({ removeInstances: true }));
  const client = new AgentClient(agent);
  const find = (id) => agent.instances.reports().find((report) => report.id === id);
  const reaches = (id, state) =>
    until(`${id} is ${state}`, () => (find(id)?.state ?? 'gone') === state && (find(id) ?? true));
  async function deploy(spec, state = 'ready') {
    const id = newId();
    await client.command(id, readyCommand(guestSpec(spec)));
    return reaches(id, state);
  }
  function leave() {
    closed = true;
    return agent.close();
  }
  return { agent, client, find, reaches, deploy, leave };
}

describe('an agent', { concurrency: true }, () => {
  test('refuses every route without its token, which only its owner can read', async (t) => {
    const dataDir = scratchDir();
    const { agent } = await open(t, { dataDir });
    for (const [method, path] of [
      ['GET', 'state'],
      ['GET', 'events'],
      ['PUT', 'instances/a'],
      ['GET', 'instances/a/logs'],
      ['GET', 'other'],
    ]) {
      for (const headers of [{}, { authorization: 'Bearer ' }, { authorization: `Bearer ${agent.token}x` }]) {
        assert.equal((await fetch(`${agent.url}/v1/${path}`, { method, headers })).status, 401);
      }
    }
    for (const file of ['token', 'agent.db']) assert.equal(statSync(join(dataDir, file)).mode & 0o777, 0o600);
  });

  test('refuses a bad command with the cause, and starts nothing', async (t) => {
    const { agent, client } = await open(t);
    await assert.rejects(client.command('A_b', readyCommand()), /ID is not valid/);
    await assert.rejects(client.command('a', readyCommand(guestSpec({ port: 0 }))), /spec.port must be/);
    await assert.rejects(
      client.command('a', readyCommand(guestSpec({ runtime: 'docker' }))),
      /docker runtime is not enabled/,
    );
    await assert.rejects(client.command('a', { padding: 'x'.repeat(2 ** 21) }), /over 2097152 bytes/);
    await client.command('b', goneCommand({ epoch: 2 }));
    await assert.rejects(client.command('a', readyCommand()), /epoch 0, and this agent has seen 2/);
    assert.deepEqual(agent.instances.reports(), []);
  });

  test('speaks TLS off loopback, to a client that pins its certificate', async (t) => {
    const { agent } = await open(t, { address: '0.0.0.0' });
    const access = { ...agent, url: agent.url.replace('0.0.0.0', '127.0.0.1') };
    assert.equal((await new AgentClient(access).state()).host.name, 'a');
    await assert.rejects(new AgentClient({ ...access, fingerprint: '0'.repeat(64) }).state(), /expected fingerprint/);
    assert.throws(() => new AgentClient({ ...access, url: 'http://edge.example:7100' }), /would expose the token/);
  });

  test('streams a snapshot, each step of a start, and figures for host and instance', async (t) => {
    const { client } = await open(t);
    const id = newId();
    const steps = [];
    for await (const event of client.events(t.signal)) {
      if (event.type === 'snapshot') await client.command(id, readyCommand());
      if (event.type === 'instance') steps.push(event.instance.phase ?? event.instance.state);
      if (event.type !== 'figures' || !event.instances[id]) continue;
      assert.ok(
        event.instances[id].memory > 1e6 && event.host.memory > event.instances[id].memory && event.host.cpu > 0,
      );
      break;
    }
    assert.deepEqual([...new Set(steps)], ['pulling', 'booting', 'probing', 'ready']);
  });

  test('takes the same remove twice, and never lets that ID return, even after a restart', async (t) => {
    const dataDir = scratchDir();
    const first = await open(t, { dataDir });
    const { id } = await first.deploy();
    await Promise.all([first.client.command(id, goneCommand()), first.client.command(id, goneCommand())]);
    await first.reaches(id, 'gone');
    await first.client.command(id, goneCommand());
    await first.leave();
    const second = await open(t, { dataDir });
    await second.client.command(id, readyCommand(guestSpec(), 9));
    assert.deepEqual([second.find(id), pidOfInstance(id)], [undefined, undefined]);
  });

  test('stops an instance whose client never leaves at the drain limit', async (t) => {
    const { client, deploy, reaches } = await open(t);
    const { id, address } = await deploy();
    const response = await fetch(`http://${address}:${guestSpec().port}/slow?seconds=600`);
    const cut = assert.rejects(response.text());
    await client.command(id, goneCommand({ drainTimeout: 1 }));
    await reaches(id, 'gone');
    await cut;
  });

  test('boots afresh an instance whose boot a restart cut short, and says why it cannot start without its runtime', async (t) => {
    const dataDir = scratchDir();
    const neverReturns = async (context) => {
      const driver = await detectProcesses()(context);
      const start = driver.start.bind(driver);
      driver.start = (launch) => start(launch).then(() => new Promise(() => undefined));
      return driver;
    };
    const before = await open(t, { dataDir, drivers: [neverReturns] });
    const id = newId();
    await before.client.command(id, readyCommand());
    const halfBooted = await until('it has been spawned', () => pidOfInstance(id));
    await before.leave();

    const misses = new Map([['process', new Error('It is switched off.')]]);
    await assert.rejects(
      localAgent({ dataDir, drivers: [], misses }),
      /still has process instances.* It is switched off/,
    );
    await (await open(t, { dataDir })).reaches(id, 'ready');
    const pids = processesWith(`EDGETIDE_INSTANCE=${id}`);
    assert.ok(pids.length === 1 && pids[0] !== halfBooted);
  });

  test('after 20 failed boots and a reboot, has all of four addresses usable and none held twice', async (t) => {
    const dataDir = scratchDir();
    const fourAddresses = async (context) => {
      const driver = await detectProcesses()(context);
      driver.subnet.addresses.length = 4;
      return driver;
    };
    const before = await open(t, { dataDir, drivers: [fourAddresses] });
    for (let boot = 0; boot < 20; boot++) {
      const { id, reason } = await before.deploy({ command: ['false'], service: `broken-${boot}` }, 'failed');
      assert.match(reason, /exited with code 1/);
      await until('its address is free', () => !before.find(id).address);
    }
    const victim = await before.deploy();
    await before.leave();
    const pid = pidOfInstance(victim.id);
    process.kill(pid, 'SIGKILL');
    // Its environment goes before its last thread does.
    await until('it is dead', () => statOf(pid)?.zombie ?? true);

    const { find, deploy } = await open(t, { dataDir, drivers: [fourAddresses] });
    assert.match(find(victim.id).reason, /stopped while its agent was down/);
    await until('its address is free', () => !find(victim.id).address);
    const ready = await Promise.all([1, 2, 3, 4].map(() => deploy()));
    assert.equal(new Set(ready.map(({ address }) => address)).size, 4);
    assert.match((await deploy({}, 'failed')).reason, /Every address in .* is in use/);
  });
});
