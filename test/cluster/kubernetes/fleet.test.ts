import assert from 'node:assert/strict';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { after, before, test } from 'node:test';
import { parseService } from '../../../lib/model/service.ts';
import { packagePath } from '../../../lib/support/paths.ts';
import { readyInstances } from '../../cli/demo-driver.ts';
import { launchOn, loadFrom, startDockerAgent, startOrchestrator } from '../../lab/harness/deployment.ts';
import { BIN } from '../../support/command.ts';
import { failuresAmong } from '../../support/steady-load.ts';
import { until } from '../../support/until.ts';
import { startKubernetesLab } from '../harness/kubernetes.ts';
import { kubernetesProgram } from '../harness/kubernetes-programs.ts';

// Each test goes on from where the last left the service.
let lab;
let node;
let clusterFlags;
let agent;
let orchestrator;

const kubectl = (...args) => lab.cluster.kubectl('--namespace=edgetide', ...args);
const sorted = (things, field) => things.map((thing) => thing[field]).sort();
const on = (name, instances) => instances.filter(({ host }) => host === name);
const load = (perSecond = 10) => loadFrom(lab.client, { nameServer: orchestrator.nameServer, perSecond });
const pin = (count) => orchestrator.client.hold('web', { kind: 'pinned', count });

/** Runs the guide's own lines, and resolves to the kubeconfig that they make. */
async function followSetUp() {
  const guide = readFileSync(packagePath('docs/guides/hosts.md'), 'utf8');
  const [, script] = /## Add a Kubernetes cluster\n.*?```sh\n(.*?)```/s.exec(guide);
  const home = join(node.dir, 'administrator');
  mkdirSync(home);
  symlinkSync(packagePath('deploy'), join(home, 'deploy'));
  const path = `${dirname(kubernetesProgram('kubectl'))}:/usr/bin:/bin`;
  const variables = [`HOME=${home}`, `PATH=${path}`, `KUBECONFIG=${lab.cluster.kubeconfig}`];
  await node.output('env', ['-i', `--chdir=${home}`, ...variables, 'sh', '-ec', script], { timeout: 120_000 });
  return join(home, 'edgetide.kubeconfig');
}

function startClusterAgent(...flags) {
  const own = ['--name', 'cluster', '--address', node.address, '--data-dir', join(node.dir, 'agent')];
  return launchOn(node, ['agent', ...clusterFlags, ...own, ...flags]);
}

function web(changes) {
  const builds = { nginx: { runtime: 'docker', image: lab.nginxImage } };
  const fields = { port: 80, capacity: '5/s', replicas: { min: 1, max: 4 }, health: { path: '/healthz' } };
  return parseService({ name: 'web', ...fields, drainTimeout: 1, builds, ...changes });
}

/** Resolves to the fleet's instances, once they are all that the cluster and Docker really run. */
async function settledAt(count) {
  const instances = await readyInstances(orchestrator.client, count);
  const { items } = JSON.parse(await kubectl('get', 'pods', '--selector=io.edgetide.instance', '--output=json'));
  const pods = items.map(({ metadata }) => metadata.labels['io.edgetide.instance']);
  const containers = await lab.hosts[0].docker('ps', '--all', '--format={{.Label "io.edgetide.instance"}}');
  assert.deepEqual(pods.sort(), sorted(on('cluster', instances), 'id'));
  assert.deepEqual((containers.match(/\S+/g) ?? []).sort(), sorted(on('host1', instances), 'id'));
  return instances;
}

function assertAllServed(visits, instances) {
  assert.deepEqual(failuresAmong(visits), []);
  const served = new Set(visits.filter(({ body }) => body.includes('Served by nginx')).map(({ address }) => address));
  assert.deepEqual([...served].sort(), sorted(instances, 'address'));
}

/** Only the watch can give this reason: probes would report no answer. */
async function assertWatchFollows([victim]) {
  await kubectl('delete', 'pods', `--selector=io.edgetide.instance=${victim.id}`, '--wait=false');
  const { instance } = await agent.line(
    'it has failed',
    ({ instance }) => instance?.id === victim.id && instance.reason,
  );
  assert.match(instance.reason, /^It was deleted from the cluster/);
  await until(
    'the fleet has dropped it',
    async () => !JSON.stringify((await orchestrator.client.status()).services[0].instances).includes(victim.id),
  );
}

before(async () => {
  lab = await startKubernetesLab();
  [node] = lab.cluster.nodes;
  clusterFlags = ['--runtime', 'kubernetes', '--kubeconfig', await followSetUp(), '--pod-resolver', node.address];
  let docker;
  [agent, docker, orchestrator] = await Promise.all([
    startClusterAgent(),
    startDockerAgent(lab.hosts[0]),
    startOrchestrator(lab.core, { interval: 2 }),
  ]);
  for (const { started } of [docker, agent]) await orchestrator.addHost(started);
});
after(() => lab?.close());

test('doctor finds the cluster usable with the account that the guide makes', async () => {
  const report = await node.output(process.execPath, [BIN, 'doctor', ...clusterFlags], {
    env: { XDG_CONFIG_HOME: node.dir },
  });
  assert.match(report, /ok +kubernetes cluster .* for the namespace edgetide/);
  assert.match(report, /ok +kubernetes usage/);
});

test('demand scales one service over a Docker host and a cluster, and both answer its clients', async () => {
  const { client, command } = orchestrator;
  await client.apply(web());
  await readyInstances(client, 1);
  const stopRise = await load(25);
  const instances = await settledAt(4);
  await pin(4);
  assert.deepEqual(sorted(instances, 'host'), ['cluster', 'cluster', 'host1', 'host1']);
  const logs = () => Promise.all(instances.map(({ id }) => client.logs(id, 5)));
  await until('each has logged a client', async () =>
    (await logs()).every(({ log }) => log.includes(`${lab.client.address} - `)),
  );
  assertAllServed(await stopRise(), instances);
  assert.match((await command('host', 'ls')).stdout, /cluster +up .*kubernetes\/\w+ 1 node \(namespace edgetide\) +2/);
});

test('while the API server restarts no request fails, status says why, growth goes to Docker, and nothing is doubled', async () => {
  const { client, command } = orchestrator;
  const pods = sorted(on('cluster', await settledAt(4)), 'id');
  const problem = async () => (await client.status()).hosts.find(({ name }) => name === 'cluster').problem;
  await client.apply(web({ replicas: { min: 1, max: 6 } }));
  const stopLoad = await load();
  const startAgain = await lab.cluster.stopApiServer();
  await until('the fleet knows', problem);
  assert.match((await command('status')).stdout, /^ {2}cluster: Cannot reach Kubernetes at https:/m);
  await pin(6);
  await readyInstances(client, 6);
  await startAgain();
  await until('the agent follows again', async () => !(await problem()));
  const instances = await settledAt(6);
  assertAllServed(await stopLoad(), instances);
  assert.deepEqual(sorted(on('cluster', instances), 'id'), pods);
  assert.doesNotMatch(agent.errors(), /has failed/, 'the cluster was asked for no Pod meanwhile');
  await assertWatchFollows(on('cluster', instances));
  await pin(4);
});

test('when the watch’s resource version has expired, no request fails and no instance is lost or doubled', async () => {
  const instances = await settledAt(4);
  const stopLoad = await load();
  const logged = agent.errors().length;
  await lab.cluster.expireResourceVersions();
  await until('the watch gets a 410', () => /resource version has expired/.test(agent.errors().slice(logged)));
  assert.deepEqual(sorted(await settledAt(4), 'id'), sorted(instances, 'id'));
  assert.deepEqual(failuresAmong(await stopLoad()), []);
  await assertWatchFollows(on('cluster', instances));
});

test('a killed agent adopts its Pods, and leaves alone a stranger’s that bears its label', async () => {
  const { client } = orchestrator;
  const instances = await settledAt(4);
  const { agentId } = (await client.status()).hosts.find(({ name }) => name === 'cluster').info;
  await kubectl('run', 'stranger', `--image=${lab.nginxImage}`, `--labels=io.edgetide.agent=${agentId}`);
  const uids = () => kubectl('get', 'pods', "--output=jsonpath={.items[*].metadata['uid','deletionTimestamp']}");
  const before = await uids();
  const isUp = async () => (await client.status()).hosts.every(({ state }) => state === 'up');
  await agent.stop('SIGKILL');
  agent = await startClusterAgent();
  await until('it is back', isUp);
  assert.deepEqual(sorted(await settledAt(4), 'id'), sorted(instances, 'id'));
  assert.equal(await uids(), before);
});

test('a Pod calls a service by name', async () => {
  const [{ id }] = on('cluster', await settledAt(4));
  const pod = await kubectl('get', 'pods', `--selector=io.edgetide.instance=${id}`, '--output=name');
  assert.match(await kubectl('exec', pod, '--', 'wget', '-qO-', 'http://web.edge.test/'), /Served by nginx/);
});

test('scale-down empties both with no failed request, and only Docker keeps instances warm', async () => {
  const { client } = orchestrator;
  const stopLoad = await load();
  await client.apply(web({ replicas: { min: 1, max: 4, warm: 2 } }));
  await pin(2);
  const states = async () =>
    (await client.status()).services[0].instances
      .map(({ host, state }) => `${host} ${state}`)
      .sort()
      .join();
  await until(
    'two serve and two are warm',
    async () => (await states()) === 'cluster ready,host1 ready,host1 warm,host1 warm',
  );
  assert.deepEqual(failuresAmong(await stopLoad()), []);
  await client.deleteService('web');
  await until(
    'only the stranger is left',
    async () => (await kubectl('get', 'pods', '--output=name')) === 'pod/stranger',
  );
});

test('status says why a Pod does not start, and apply that a cluster keeps none warm', async () => {
  const { client } = orchestrator;
  const builds = { nginx: { runtime: 'kubernetes', image: lab.nginxImage, runtimeClass: 'kata' } };
  const { warnings } = await client.apply(web({ builds, replicas: { min: 1, warm: 1 } }));
  assert.match(warnings.join(), /replicas.warm has no effect/);
  const problem = await until('it says why', async () => (await client.status()).services[0].problem);
  assert.match(problem, /RuntimeClass "kata" not found/);
  await client.deleteService('web');
  await until('it is gone', async () => (await client.status()).services.length === 0);
});

test('a forwarded cluster serves clients with no route to its Pods, and removes one when its connections have closed', async () => {
  const { client } = orchestrator;
  await agent.stop();
  agent = await startClusterAgent('--advertise', node.address);
  await until('it is forwarded', async () => (await client.status()).hosts.some(({ info }) => info?.advertise));
  await lab.client.output('ip', ['route', 'delete', node.subnet]);
  const builds = { nginx: { runtime: 'kubernetes', image: lab.nginxImage } };
  await client.apply(web({ builds, drainTimeout: 3600 }));
  await readyInstances(client, 1);
  const stopLoad = await load(2);
  assertAllServed(await stopLoad(), [node]);
  await client.deleteService('web');
  await until(
    'only the stranger is left',
    async () => (await kubectl('get', 'pods', '--output=name')) === 'pod/stranger',
  );
});

test('--in-cluster takes the account of the Pod that it runs in', async () => {
  const folders = { node: dirname(process.execPath), edgetide: packagePath(), lib: '/usr/lib' };
  const container = {
    name: 'doctor',
    image: lab.nginxImage,
    command: [process.execPath, BIN, 'doctor', '--runtime=kubernetes', '--in-cluster', '--namespace=edgetide'],
    // The lab has no kube-proxy to lead the API server's usual address there.
    env: Object.entries({ KUBERNETES_SERVICE_HOST: lab.cluster.control.address, KUBERNETES_SERVICE_PORT: '6443' }).map(
      ([name, value]) => ({ name, value }),
    ),
    volumeMounts: Object.entries(folders).map(([name, mountPath]) => ({ name, mountPath, readOnly: true })),
  };
  const volumes = Object.entries(folders).map(([name, path]) => ({ name, hostPath: { path } }));
  const spec = { containers: [container], volumes, restartPolicy: 'Never', serviceAccountName: 'edgetide-agent' };
  await kubectl('label', '--overwrite', 'namespace/edgetide', 'pod-security.kubernetes.io/enforce=privileged');
  await lab.cluster.apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'doctor', namespace: 'edgetide' }, spec });
  await until(
    'it has ended',
    async () => /Succeeded|Failed/.test(await kubectl('get', 'pod/doctor', '--output=jsonpath={.status.phase}')),
    undefined,
    500,
  );
  assert.match(await kubectl('logs', 'doctor'), /ok +kubernetes cluster .*\n.*ok +kubernetes usage/);
});
