import { VersionApi } from '@kubernetes/client-node';
import { EdgetideError, messageOf } from '../../../model/errors.ts';
import { formatMemory } from '../../../model/units.ts';
import { examine, type Finding, miss } from '../../doctor/finding.ts';
import type { OpenDriver } from '../driver.ts';
import { loadAccount } from './account.ts';
import { ApiServer, Refusal } from './api-server.ts';
import { capacityOf, usableNodes } from './capacity.ts';
import { type FoundCluster, KubernetesDriver } from './driver.ts';
import { Kubelets } from './kubelets.ts';
import { checkPermissions } from './permissions.ts';
import type { ClusterSettings } from './settings.ts';

/** By a dry run, which needs no further permission. Any other refusal, such as a quota's, may be of this Pod alone. */
async function checkNames(server: ApiServer, runtimeClassName: string | undefined): Promise<void> {
  const containers = [{ name: 'trial', image: 'trial' }];
  const body = { metadata: { generateName: 'edgetide-trial-' }, spec: { containers, runtimeClassName } };
  try {
    await server.core((api, namespace) => api.createNamespacedPod({ namespace, body, dryRun: 'All' }));
  } catch (error) {
    if (!(error instanceof Refusal) || error.status === 404) throw error;
    if (!/RuntimeClass .* not found/.test(error.problem)) return;
    throw new EdgetideError('invalid', `The cluster has no RuntimeClass ${runtimeClassName}.`, error.remedy);
  }
}

async function findCluster(settings: ClusterSettings): Promise<FoundCluster> {
  const server = new ApiServer(loadAccount(settings));
  const { gitVersion } = await server.ask(VersionApi, (api) => api.getCode());
  await checkPermissions(server);
  const [all, quotas] = await Promise.all([
    server.core((api) => api.listNode()),
    server.core((api, namespace) => api.listNamespacedResourceQuota({ namespace })),
    checkNames(server, settings.runtimeClass),
  ]);
  const nodes = usableNodes(all.items);
  const capacity = capacityOf(nodes, quotas.items);
  return {
    server,
    settings,
    capacity,
    version: gitVersion.replace(/^v/, ''),
    kubelets: new Kubelets(server.account, nodes),
  };
}

export async function detectCluster(settings: ClusterSettings): Promise<OpenDriver> {
  const found = await findCluster(settings);
  const unmetered = await found.kubelets.check().then(() => undefined, messageOf);
  return async (context) => {
    const driver = new KubernetesDriver(found, context, unmetered);
    await driver.open();
    return driver;
  };
}

export async function examineCluster(settings: ClusterSettings): Promise<Finding[]> {
  const finding = findCluster(settings);
  const cluster = await examine('kubernetes cluster', 'fail', async () => {
    const { server, version, capacity } = await finding;
    const { architecture, cpus, memory, pods } = capacity;
    const room = `${cpus} ${architecture} CPUs, ${formatMemory(memory)} and ${pods} Pods`;
    return `${version} at ${server.account.server}, with ${room} for the namespace ${server.account.namespace}`;
  });
  if (cluster.status !== 'ok') return [cluster];
  const usage = async (): Promise<string> => {
    await (await finding).kubelets.check();
    return 'Pods’ CPU and memory are read from the kubelets';
  };
  const names = (): string =>
    settings.podResolver
      ? `Pods look names up at ${settings.podResolver}`
      : miss(
          'Pods use the cluster’s DNS, so they can call services by name only if it reaches their zone.',
          'Delegate the zone, or give --pod-resolver.',
        );
  return [cluster, await examine('kubernetes usage', 'warn', usage), await examine('kubernetes names', 'warn', names)];
}
