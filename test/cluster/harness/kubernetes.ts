import { join } from 'node:path';
import { setTimeout } from 'node:timers/promises';
import { allFinished } from '../../lab/harness/command.ts';
import { type DockerHost, equipLab, type Lab } from '../../lab/harness/lab.ts';
import type { Machine } from '../../lab/harness/machine.ts';
import { buildNetwork, type RoutedMachine } from '../../lab/harness/network.ts';
import { type Sandbox, startSandbox } from '../../lab/harness/sandbox.ts';
import { secureRegistryOn } from '../../lab/harness/secure-registry.ts';
import { type ControlPlane, startControllers, startControlPlane } from './kubernetes-control-plane.ts';
import { type Credentials, makeCredentials, writeKubeconfig } from './kubernetes-credentials.ts';
import { type KubernetesNode, startNode } from './kubernetes-node.ts';
import { publishPauseImage } from './kubernetes-pause-image.ts';
import { kubernetesProgram, requireKubernetes } from './kubernetes-programs.ts';

export { API_PORT } from './kubernetes-control-plane.ts';
export { ALTERNATE_HANDLER, type KubernetesNode } from './kubernetes-node.ts';

const READY_LIMIT_MS = 120_000;

export interface Cluster extends ControlPlane {
  /** Runs etcd, the API server, the scheduler and the controller manager, and no Pod. */
  control: Machine;
  nodes: KubernetesNode[];
  credentials: Credentials;
  /** As the administrator. Rejects on failure; gives the trimmed output. */
  kubectl(...args: string[]): Promise<string>;
  /** `kubectl apply` of YAML text, or of an object. */
  apply(manifest: string | object, ...flags: string[]): Promise<string>;
  /**
   * The path of a kubeconfig with a token of a service account that exists. Outside the lab's machines, give as
   * `server` the `https://127.0.0.1:PORT` of `reach(control, control.address, API_PORT)`.
   */
  kubeconfigFor(account: { namespace: string; name: string }, server?: string): Promise<string>;
}

export interface KubernetesLab extends Lab {
  cluster: Cluster;
}

export interface KubernetesLabOptions {
  /** Docker hosts; at least one, which builds the images. */
  hosts?: number;
  nodes?: number;
  /** See `ControlPlaneOptions`. */
  watchCache?: boolean;
}

/** A lab with a real Kubernetes cluster beside its Docker hosts. Every machine has a route to every Pod. */
export async function startKubernetesLab(options: KubernetesLabOptions = {}): Promise<KubernetesLab> {
  requireKubernetes();
  const sandbox = await startSandbox();
  try {
    return await equip(sandbox, options);
  } catch (error) {
    await sandbox.close();
    throw error;
  }
}

async function equip(sandbox: Sandbox, options: KubernetesLabOptions): Promise<KubernetesLab> {
  const { hosts = 1, nodes: nodeCount = 1, watchCache = false } = options;
  const network = await buildNetwork(sandbox, hosts + 1 + nodeCount);
  const [control, ...workers] = network.hosts.slice(hosts) as [RoutedMachine, ...RoutedMachine[]];
  const credentials = await makeCredentials(control.dir, [control, ...workers]);

  const [plane, { lab, pauseImage }] = await allFinished([
    startControlPlane(control, { credentials, watchCache }),
    equipLab(sandbox, { ...network, hosts: network.hosts.slice(0, hosts) }).then(async (lab) => ({
      lab,
      pauseImage: await publishPauseImage(lab.hosts[0] as DockerHost, lab.registry),
    })),
  ]);
  const { kubeconfig } = plane;
  const registries = { registry: lab.registry, secureRegistry: secureRegistryOn(lab.core) };
  const nodeOptions = { ...registries, pauseImage, cgroup: sandbox.cgroup, kubeconfig, credentials };
  const [, ...nodes] = await allFinished([
    startControllers(control, kubeconfig, credentials),
    ...workers.map((machine) => startNode(machine, nodeOptions)),
  ]);
  const cluster = { ...plane, ...administer(control, plane, credentials), control, nodes, credentials };
  await untilUsable(cluster);
  return { ...lab, cluster };
}

function administer(
  control: Machine,
  plane: ControlPlane,
  { certificate }: Credentials,
): Pick<Cluster, 'kubectl' | 'apply' | 'kubeconfigFor'> {
  // A bare environment keeps the user's proxy and Kubernetes settings out.
  const command = ['-i', `HOME=${join(control.dir, 'home')}`, kubernetesProgram('kubectl')];
  const kubectl = (args: string[], input?: string): Promise<string> =>
    control.output('env', [...command, `--kubeconfig=${plane.kubeconfig}`, ...args], { input });
  return {
    kubectl: (...args) => kubectl(args),
    apply: (manifest, ...flags) =>
      kubectl(['apply', '--filename=-', ...flags], typeof manifest === 'string' ? manifest : JSON.stringify(manifest)),
    async kubeconfigFor({ namespace, name }, server = plane.server) {
      const token = await kubectl(['create', 'token', name, `--namespace=${namespace}`, '--duration=24h']);
      return writeKubeconfig(control.dir, { server, certificate, token, namespace });
    },
  };
}

/** A Pod needs a ready node, and its namespace's service account. */
async function untilUsable({ kubectl, nodes }: Cluster): Promise<void> {
  const objects = ['serviceaccount/default', ...nodes.map(({ name }) => `node/${name}`)];
  const readiness = '--output=jsonpath={.items[*].status.conditions[?(@.type=="Ready")].status}';
  const deadline = performance.now() + READY_LIMIT_MS;
  for (;;) {
    const seen = await kubectl('get', ...objects, readiness).catch(String);
    if (seen === nodes.map(() => 'True').join(' ')) return;
    if (performance.now() > deadline) throw new Error(`The cluster's nodes did not become ready: ${seen}`);
    await setTimeout(200);
  }
}
