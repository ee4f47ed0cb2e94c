// The lab's Docker is 20.10. Here a proxy on its socket reports another version, and the real daemon stores whatever
// options the agent then asks for. So these tests show what is requested of Docker 28, not how that filters packets.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, request } from 'node:http';
import { join } from 'node:path';
import { pipeline } from 'node:stream';
import { json } from 'node:stream/consumers';
import { after, before, test } from 'node:test';
import { parseService } from '../../lib/model/service.ts';
import { readyInstances } from '../cli/demo-driver.ts';
import { BIN } from '../support/command.ts';
import { until } from '../support/until.ts';
import { startDockerAgent, startOrchestrator } from './harness/deployment.ts';
import { startLab } from './harness/lab.ts';

const UNPROTECTED = { 'com.docker.network.bridge.gateway_mode_ipv4': 'nat-unprotected' };
const FORWARDED = ['--advertise', '10.77.0.11'];

let lab;
let host;
let docker;
let orchestrator;
let client;
let agent;

async function startVersionProxy({ socket: socketPath, dir }) {
  let version;
  const server = createServer((incoming, outgoing) => {
    const { url: path, method, headers } = incoming;
    const upstream = request({ socketPath, path, method, headers, agent: false }, async (answer) => {
      if (outgoing.destroyed) return answer.destroy();
      if (/\/version\b/.test(path)) return outgoing.end(JSON.stringify({ ...(await json(answer)), Version: version }));
      outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
      pipeline(answer, outgoing, () => {});
    });
    upstream.on('error', () => outgoing.destroy());
    incoming.pipe(upstream);
  });
  const socket = join(dir, 'proxy.sock');
  await once(server.listen(socket), 'listening');
  return {
    socket,
    close: () => server.close().closeAllConnections(),
    /** As with `live-restore`, every connection ends and the containers go on. */
    restartAs(next) {
      version = next;
      server.closeAllConnections();
    },
  };
}

async function restartAgent(flags = [], meanwhile = undefined) {
  await agent?.stop();
  await meanwhile?.();
  agent = await startDockerAgent({ ...host, socket: docker.socket }, ...flags);
}

before(async () => {
  lab = await startLab({ hosts: 2 });
  [host] = lab.hosts;
  docker = await startVersionProxy(host);
  docker.restartAs('27.5.1');
  let spare;
  [orchestrator, spare] = await Promise.all([
    startOrchestrator(lab.core, { interval: 86_400 }),
    startDockerAgent(lab.hosts[1]),
    restartAgent(),
  ]);
  ({ client } = orchestrator);
  for (const { started } of [agent, spare]) await orchestrator.addHost(started);
  await client.drainHost('host2', true);
});
after(async () => {
  docker?.close();
  await lab.close();
});

const networkId = () => host.docker('network', 'ls', '-qf', 'label=io.edgetide.agent');
const options = async () => JSON.parse(await host.docker('network', 'inspect', await networkId()))[0].Options;
const hostStatus = async () => (await client.status()).hosts[0];
const isWell = async () => {
  const { state, problem } = await hostStatus();
  return state === 'up' && !problem;
};
const serves = async (address) =>
  (await lab.client.run('busybox', ['timeout', '20', 'busybox', 'wget', '-qO-', `http://${address}/`])).code === 0;
const replacementOf = (...gone) =>
  until('it is replaced', async () =>
    (await client.status()).services[0].instances.find(({ id, state }) => state === 'ready' && !gone.includes(id)),
  );

async function removeNetwork() {
  const spares = (await host.docker('ps', '-aqf', 'label=io.edgetide.holder')).match(/\w+/g);
  if (spares) await host.docker('rm', '--force', ...spares);
  await host.docker('network', 'rm', await networkId());
}

async function doctor(...flags) {
  const args = [BIN, 'doctor', '--runtime', 'docker', '--docker-socket', docker.socket, '--json', ...flags];
  const { findings } = JSON.parse((await host.run(process.execPath, args)).stdout);
  return findings.find(({ check }) => check === 'docker network');
}

async function run(t, count) {
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const replicas = { min: count, max: count };
  await client.apply(parseService({ name: 'web', port: 80, capacity: 20, drainTimeout: 0, replicas, builds }));
  t.after(async () => {
    if ((await client.status()).services.length > 0) await client.deleteService('web');
    await until('all are gone', async () => (await client.status()).hosts.every(({ instances }) => instances === 0));
  });
  await readyInstances(client, count);
  return (await client.status()).services[0].instances;
}

test('only a routed host asks Docker 28 for an unprotected network, and an empty one follows the mode', async () => {
  assert.deepEqual(await options(), {}, 'Docker 27 would refuse the option');
  await restartAgent(FORWARDED, async () => {
    docker.restartAs('28.2.0');
    await removeNetwork();
  });
  assert.deepEqual(await options(), {});
  await restartAgent();
  assert.deepEqual(await options(), UNPROTECTED);
  await restartAgent(FORWARDED);
  assert.deepEqual(await options(), {});
});

test('an upgrade of Docker under a routed agent is reported and kills nothing, and a drain mends it', async (t) => {
  await restartAgent([], () => docker.restartAs('27.5.1'));
  const [{ id }] = await run(t, 1);
  docker.restartAs('28.2.0');
  const problem = await until('status has it', async () => (await hostStatus()).problem);
  assert.match(problem, /routed, but Docker 28\.2\.0 keeps clients out.*edgetide host drain/);
  assert.ok((await orchestrator.command('status')).stdout.includes(`host1: ${problem}`));
  const { status, detail } = await doctor();
  assert.ok(status === 'warn' && problem.startsWith(detail));
  assert.ok(await host.docker('ps', '-qf', `label=io.edgetide.instance=${id}`));
  assert.equal((await replacementOf()).id, id);

  await client.drainHost('host2', false);
  assert.equal((await orchestrator.command('host', 'drain', 'host1')).code, 0);
  await until('the problem has gone', isWell);
  assert.deepEqual(await options(), UNPROTECTED);
  const moved = await replacementOf(id);
  await client.drainHost('host1', false);
  await client.drainHost('host2', true);
  const back = await replacementOf(id, moved.id);
  assert.ok(back.host === 'host1' && (await serves(back.address)));
  assert.equal((await doctor()).status, 'ok');
});

test('a forwarded host’s open network is reported while the host goes on working, and the remedy closes it', async (t) => {
  await restartAgent([], () => docker.restartAs('28.2.0'));
  const [{ id }] = await run(t, 1);
  await restartAgent(FORWARDED);
  const problem = await until('status has it', async () => /lets its neighbours.*/.exec((await hostStatus()).problem));
  assert.equal((await doctor(...FORWARDED)).status, 'warn');
  const ids = (await run(t, 2)).map((instance) => instance.id);
  assert.ok(ids.includes(id) && (await serves(host.address)));
  assert.deepEqual(await options(), UNPROTECTED);

  const [, remedy] = /`(docker stop .*)`/.exec(problem[0]);
  await restartAgent(FORWARDED, () =>
    host.output('sh', ['-c', remedy], { env: { DOCKER_HOST: `unix://${host.socket}` } }),
  );
  assert.deepEqual(await options(), {});
  await replacementOf(...ids);
  assert.ok((await isWell()) && (await serves(host.address)));
});

test('an upgrade of Docker that stops the containers has their replacements start on a new network', async (t) => {
  await restartAgent([], async () => {
    docker.restartAs('27.5.1');
    await removeNetwork();
  });
  const [{ id }] = await run(t, 1);
  const container = await host.containers();
  docker.restartAs('28.2.0');
  await host.docker('kill', container);
  assert.ok(await serves((await replacementOf(id)).address));
  assert.deepEqual([await options(), await isWell()], [UNPROTECTED, true]);
});

test('a network that was pruned while the host was idle is made again', async (t) => {
  // Spares would keep the network from being pruned.
  await restartAgent(['--network-pool', '0']);
  await until('the host is idle', async () => (await host.docker('ps', '-aq')) === '' && (await isWell()));
  const pruned = await networkId();
  await host.docker('network', 'prune', '--force');
  const [{ address }] = await run(t, 1);
  assert.ok((await networkId()) !== pruned && (await serves(address)));
});
