import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { after, before, test } from 'node:test';
import { until } from '../../support/until.ts';
import { ALTERNATE_HANDLER, type KubernetesLab, startKubernetesLab } from './kubernetes.ts';
import { KUBELET_SYSCTLS } from './kubernetes-node.ts';
import { kubernetesProgram } from './kubernetes-programs.ts';

const USUAL_PATHS = [
  ...['/var/lib/kubelet', '/var/lib/cni', '/var/lib/containerd', '/var/log/pods', '/var/log/containers'],
  ...['/run/containerd', '/run/kubernetes', '/etc/cni', '/opt/containerd', '/usr/libexec/kubernetes'],
];
const machineState = () => ({
  sysctls: KUBELET_SYSCTLS.map((name) => readFileSync(join('/proc/sys', name), 'utf8')),
  paths: USUAL_PATHS.filter(existsSync),
  cgroups: cgroupsNamed('kubepods', 'k8s.io'),
});
const cgroupsNamed = (...names: string[]) =>
  ['', ...readdirSync('/sys/fs/cgroup')]
    .flatMap((tree) => names.map((name) => join('/sys/fs/cgroup', tree, name)))
    .filter(existsSync);

const stateBefore = machineState();
let lab: KubernetesLab;
before(async () => {
  lab = await startKubernetesLab();
});
after(() => lab?.close());

test('a Pod of a RuntimeClass answers the core and the client, and its log is read through the API', async () => {
  const { apply, kubectl } = lab.cluster;
  await apply({
    apiVersion: 'node.k8s.io/v1',
    kind: 'RuntimeClass',
    metadata: { name: 'other' },
    handler: ALTERNATE_HANDLER,
  });
  const container = { name: 'web', image: lab.nginxImage, command: ['sh', '-c', 'echo begun; exec nginx'] };
  const spec = { runtimeClassName: 'other', containers: [container] };
  await apply({ apiVersion: 'v1', kind: 'Pod', metadata: { name: 'web' }, spec });
  await kubectl('wait', 'pod/web', '--for=condition=Ready', '--timeout=100s');
  const address = await kubectl('get', 'pod/web', '--output=jsonpath={.status.podIP}');
  for (const machine of [lab.core, lab.client]) {
    const page = async () => (await machine.run('curl', ['--noproxy', '*', `http://${address}/`])).stdout;
    await until(`the Pod answers ${machine.name}`, async () => /Served by nginx/.test(await page()));
  }
  assert.match(await kubectl('logs', 'web'), /^begun/);
});

test('a service account may do only what it is granted', async () => {
  const { kubectl, kubeconfigFor } = lab.cluster;
  const kubeconfig = await kubeconfigFor({ namespace: 'default', name: 'default' });
  const list = () => kubectl('get', 'pods', `--kubeconfig=${kubeconfig}`);
  await assert.rejects(list(), /"system:serviceaccount:default:default" cannot list/);
  await kubectl('create', 'rolebinding', 'viewer', '--clusterrole=view', '--serviceaccount=default:default');
  await until('the account may list Pods', () => list().then(Boolean, () => false));
});

test('a resource version outlives a restart of the API server, but not a compaction', async () => {
  const { kubectl, stopApiServer, expireResourceVersions } = lab.cluster;
  const pods = '/api/v1/namespaces/default/pods';
  const { resourceVersion } = JSON.parse(await kubectl('get', '--raw', pods)).metadata;
  const watch = () => kubectl('get', '--raw', `${pods}?watch=1&timeoutSeconds=1&resourceVersion=${resourceVersion}`);
  const startAgain = await stopApiServer();
  await assert.rejects(watch(), /refused/);
  await startAgain();
  assert.doesNotMatch(await watch(), /"code":410/);
  await expireResourceVersions();
  await until('the watch is refused', async () => /"code":410/.test(await watch()));
});

test('the cluster leaves the machine as it was', async () => {
  assert.deepEqual(machineState(), stateBefore);
  assert.notDeepEqual(cgroupsNamed(basename(lab.dir)), []);
  await lab.close();
  assert.deepEqual(cgroupsNamed(basename(lab.dir)), []);
  assert.ok(!readFileSync('/proc/self/mountinfo', 'utf8').includes(lab.dir));
});

test('a missing program is named, with the remedy', (t) => {
  const { env } = process;
  t.after(() => {
    process.env = env;
  });
  process.env = { ...env, KUBE_BIN: import.meta.dirname };
  assert.throws(() => kubernetesProgram('kubelet'), /cannot find kubelet in .*KUBE_BIN.*micromamba create/);
});
