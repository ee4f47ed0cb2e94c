import { AuthorizationV1Api, VersionApi } from '@kubernetes/client-node';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { formatSize } from '../../../lib/model/units.ts';
import { examine, type Finding, miss } from '../../doctor/finding.ts';
import type { OpenDriver } from '../driver.ts';
import { ApiServer, loadAccount, RBAC_REMEDY, Refusal } from './api-server.ts';
import { type FoundCluster, KubernetesDriver } from './driver.ts';
import { SECURITY_CONTEXT } from './manifests.ts';
import type { ClusterSettings } from './settings.ts';
import { surveyCluster } from './survey.ts';

/** All that the driver cannot do without. deploy/kubernetes.yaml adds only `get nodes/metrics`. */
export const NEEDED: Record<string, string[]> = {
  pods: ['create', 'delete', 'list', 'watch'],
  'pods/log': ['get'],
  secrets: ['create', 'delete'],
  events: ['list'],
  resourcequotas: ['list'],
  nodes: ['list'],
};

/** Names all that is missing at once, rather than one thing at each failure. */
export async function checkPermissions(server: ApiServer): Promise<void> {
  const isAllowed = async (verb: string, path: string): Promise<boolean> => {
    const [resource, subresource] = path.split('/');
    const { status } = await server.ask(AuthorizationV1Api, (api, namespace) => {
      const resourceAttributes = { verb, resource, subresource, namespace: resource === 'nodes' ? '' : namespace };
      return api.createSelfSubjectAccessReview({ body: { spec: { resourceAttributes } } });
    });
    return status?.allowed === true;
  };
  const reviews = Object.entries(NEEDED).flatMap(([path, verbs]) =>
    verbs.map(async (verb) => ((await isAllowed(verb, path)) ? [] : `${verb} ${path}`)),
  );
  const missing = (await Promise.all(reviews)).flat();
  if (missing.length === 0) return;
  const problem = `With the namespace ${server.account.namespace}, the account may not ${missing.join(', ')}.`;
  throw new EdgetideError('unauthorized', problem, RBAC_REMEDY);
}

/**
 * A dry run, which needs no further permission. Throws if a name is wrong, and resolves to a rule that bars every Pod.
 * Any other refusal, such as a quota's, may be of this Pod alone.
 */
async function tryPod(server: ApiServer, runtimeClassName: string | undefined): Promise<EdgetideError | undefined> {
  const containers = [{ name: 'trial', image: 'trial' }];
  const spec = { containers, runtimeClassName, securityContext: SECURITY_CONTEXT };
  const body = { metadata: { generateName: 'edgetide-trial-' }, spec };
  try {
    await server.core((api, namespace) => api.createNamespacedPod({ namespace, body, dryRun: 'All' }));
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal) || error.status === 404) throw error;
    if (/RuntimeClass .* not found/.test(error.problem))
      throw new EdgetideError('invalid', `The cluster has no RuntimeClass ${runtimeClassName}.`, error.remedy);
    const [, standard] = /violates PodSecurity "(\w+)/.exec(error.problem) ?? [];
    const problem = `The namespace enforces the Pod Security Standard \`${standard}\`, which Edgetide’s Pods do not meet.`;
    return standard ? new EdgetideError('invalid', problem, error.remedy) : undefined;
  }
}

/** `bar` does not stop an agent, which may have Pods from before it to look after. */
async function findCluster(settings: ClusterSettings): Promise<FoundCluster & { bar?: EdgetideError }> {
  const server = new ApiServer(loadAccount(settings));
  const { gitVersion } = await server.ask(VersionApi, (api) => api.getCode());
  await checkPermissions(server);
  const [survey, bar] = await Promise.all([surveyCluster(server), tryPod(server, settings.runtimeClass)]);
  return { server, settings, survey, bar, version: gitVersion.replace(/^v/, '') };
}

export async function detectCluster(settings: ClusterSettings): Promise<OpenDriver> {
  const found = await findCluster(settings);
  return async (context) => {
    const driver = new KubernetesDriver(found, context);
    await driver.open();
    return driver;
  };
}

export async function examineCluster(settings: ClusterSettings): Promise<Finding[]> {
  const finding = findCluster(settings);
  const cluster = await examine('kubernetes cluster', 'fail', async () => {
    const { server, version, survey, bar } = await finding;
    if (bar) throw bar;
    const { architecture, cpus, memory, pods } = survey.capacity;
    const room = `${cpus} ${architecture} CPUs, ${formatSize(memory)} and ${pods} Pods`;
    return `${version} at ${server.account.server}, with ${room} for the namespace ${server.account.namespace}`;
  });
  if (cluster.status !== 'ok') return [cluster];
  const usage = async (): Promise<string> => {
    const { unmetered } = (await finding).survey;
    if (unmetered) throw unmetered;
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
