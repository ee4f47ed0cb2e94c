import assert from 'node:assert/strict';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { follow } from '../support/command.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { dig } from './harness/dig.ts';
import { startLab, startUnbound } from './harness/lab.ts';

let lab;
let orchestrator;
let client;
let resolver;
let routedAgent;
before(async () => {
  lab = await startLab({ hosts: 2 });
  const [routed, forwarded] = lab.hosts;
  orchestrator = await startOrchestrator(lab.core, { interval: 3600, ttl: 1 });
  ({ client } = orchestrator);
  routedAgent = await startDockerAgent(routed);
  await orchestrator.addHost(routedAgent.started);
  await orchestrator.addHost((await startDockerAgent(forwarded, '--advertise', forwarded.address)).started);
  resolver = await startUnbound(lab.client, { zone: 'edge.test', server: orchestrator.nameServer });
});
after(() => lab.close());

const service = async () => (await client.status()).services[0];
const addresses = async () => (await dig(lab.client, resolver, 'web.edge.test A')).answers.map(({ data }) => data);
const visit = (machine, address) => machine.run('busybox', ['wget', '-qO-', `http://${address}/healthz`]);
const reasons = async () => (await client.history('web', 100)).decisions.map(({ reason }) => reason);
const only = (...states) =>
  until(`the instances are ${states}`, async () => {
    const { instances } = await service();
    return String(instances.map(({ state }) => state).sort()) === String(states) && instances;
  });

/** Applies `web`, with only `host` to run it on. */
async function serveOn(t, host, replicas, changes = {}) {
  for (const each of lab.hosts) await client.drainHost(each.name, each !== host);
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const basics = { name: 'web', port: 80, capacity: '15/s', health: { path: '/healthz' } };
  await client.apply(parseService({ ...basics, builds, replicas, ...changes }));
  t.after(async () => {
    await client.deleteService('web');
    await until('no container is left', async () => (await host.containers('--all')) === '');
  });
}

for (const [index, network] of ['routed', 'forwarded'].entries()) {
  test(`${network}: a paused container ${network === 'routed' ? 'turns clients away' : 'wakes for a client'}, is woken through Unbound, and is paused again`, async (t) => {
    const host = lab.hosts[index];
    await serveOn(t, host, { min: 0, max: 1, warm: 1, idle: 5 });
    const [{ id, address, hostAddress = address }] = await only('warm');
    assert.match(await host.docker('ps', '--format={{.Status}}'), /Paused/);
    if (network === 'routed') {
      for (const machine of [lab.client, host]) assert.match((await visit(machine, hostAddress)).stderr, /refused/);
    } else {
      // HAProxy may not have opened the port yet.
      await until('a client has woken it', async () => (await visit(lab.client, hostAddress)).code === 0);
      assert.equal((await reasons()).at(-1), 'A client woke it. Takes back 1 warm or draining.');
      assert.equal((await only('warm'))[0].id, id);
    }

    const before = (await reasons()).length;
    assert.deepEqual(await Promise.all([addresses(), addresses()]), [[hostAddress], [hostAddress]]);
    assert.equal((await only('ready'))[0].id, id);
    assert.equal((await visit(lab.client, hostAddress)).code, 0);
    assert.equal((await only('warm'))[0].id, id);
    assert.deepEqual((await reasons()).slice(before), [
      'A lookup woke it. Takes back 1 warm or draining.',
      `Unused for 5 s. Pauses 1 on ${host.name} into the warm pool.`,
    ]);
  });
}

test('through Unbound, a slow start is answered with its address at TTL 0', async (t) => {
  await serveOn(t, lab.hosts[0], { min: 0 }, { command: ['sh', '-c', 'sleep 3; exec nginx'] });
  const { answers } = await dig(lab.client, resolver, 'web.edge.test A');
  const [{ address }] = await only('ready');
  assert.deepEqual(
    answers.map(({ data, ttl }) => [data, ttl]),
    [[address, 0]],
  );
});

test('a warm container still refuses after its agent is killed, and serves once the next one resumes it', async (t) => {
  await serveOn(t, lab.hosts[0], { min: 0, max: 1, warm: 1 });
  const [{ id, address }] = await only('warm');
  await routedAgent.stop('SIGKILL');
  assert.match((await visit(lab.client, address)).stderr, /refused/);
  // It is wanted while its host is out of touch, and must be kept until the link is back.
  assert.match((await orchestrator.command('scale', 'web', '1')).stdout, /^web goes from 0 to 1\./);
  routedAgent = await startDockerAgent(lab.hosts[0]);
  assert.equal((await only('ready'))[0].id, id, JSON.stringify(routedAgent.lines) + routedAgent.errors());
  const { code, stderr } = await visit(lab.client, address);
  assert.equal(code, 0, stderr);
});

test('a step in real clients resumes the warm pool long before the hour’s interval ends', async (t) => {
  await serveOn(t, lab.hosts[0], { min: 1, max: 4, warm: 3 });
  const before = await only('ready', 'warm', 'warm', 'warm');
  const plan = { nameServer: orchestrator.nameServer, name: 'web.edge.test', perSecond: 90, seconds: 60 };
  const main = join(import.meta.dirname, 'harness/steady-load-main.ts');
  const load = follow(lab.client.spawn(process.execPath, [main, JSON.stringify(plan)]));
  const after = await only('ready', 'ready', 'ready', 'ready');
  await load.stop();
  assert.deepEqual(
    after.map(({ id }) => id),
    before.map(({ id }) => id),
  );
  assert.match((await reasons()).at(-1), /^A burst of \d+ needs \d+ .* Takes back \d warm/);
  assert.deepEqual(
    load.lines.filter(({ failure }) => failure),
    [],
  );
});
