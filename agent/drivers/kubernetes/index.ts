import { AuthorizationV1Api, VersionApi } from '@kubernetes/client-node';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { formatSize } from '../../../lib/model/units.ts';
import { type HostChecks, miss } from '../../doctor/finding.ts';
import type { DriverModule } from '../driver.ts';
import { ApiServer, RBAC_REMEDY, Refusal } from './api-server.ts';
import { type FoundCluster, KubernetesDriver } from './driver.ts';
import { SECURITY_CONTEXT } from './manifests.ts';
import type { ClusterSettings } from './settings.ts';
import { surveyCluster } from './survey.ts';

/** The permissions that the driver needs. deploy/kubernetes.yaml adds only `get nodes/metrics`. */
export const NEEDED: Record<string, string[]> = {
  pods: ['create', 'delete', 'list', 'watch'],
  'pods/log': ['get'],
  secrets: ['create', 'delete'],
  events: ['list'],
  resourcequotas: ['list'],
  nodes: ['list'],
};

/** Names every missing permission at once. */
async function checkPermissions(server: ApiServer): Promise<void> {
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
  const problem = `With the namespace ${server.namespace}, the account may not ${missing.join(', ')}.`;
  throw new EdgetideError('unauthorized', problem, RBAC_REMEDY);
}

/**
 * Creates a Pod as a dry run, which needs no further permission. Throws if a name is wrong, and returns any rule that
 * bans every Pod. It ignores other refusals, such as a quota's, which may apply to this Pod alone.
 */
async function tryPod(server: ApiServer, runtimeClassName: string | undefined): Promise<EdgetideError | undefined> {
  const containers = [{ name: 'trial', image: 'trial' }];
  const spec = { containers, runtimeClassName, securityContext: SECURITY_CONTEXT };
  const body = { metadata: { generateName: 'edgetide-trial-' }, spec };
  try {
    await server.core((api, namespace) => api.createNamespacedPod({ namespace, body, dryRun: 'All' }));
    return undefined;
  } catch (error) {
    if (!(error instanceof Refusal) || error.statusCode === 404) throw error;
    if (/RuntimeClass .* not found/.test(error.problem))
      throw new EdgetideError('invalid', `The cluster has no RuntimeClass ${runtimeClassName}.`, error.remedy);
    const [, standard] = /violates PodSecurity "(\w+)/.exec(error.problem) ?? [];
    const problem = `The namespace enforces the Pod Security Standard \`${standard}\`, which Edgetide’s Pods do not meet.`;
    return standard ? new EdgetideError('invalid', problem, error.remedy) : undefined;
  }
}

/** A `ban` does not stop an agent, which may still have older Pods to look after. */
async function findCluster(settings: ClusterSettings): Promise<FoundCluster & { ban?: EdgetideError }> {
  const server = new ApiServer(settings);
  const { gitVersion } = await server.ask(VersionApi, (api) => api.getCode());
  await checkPermissions(server);
  const [survey, ban] = await Promise.all([surveyCluster(server), tryPod(server, settings.runtimeClass)]);
  return { server, settings, survey, ban, version: gitVersion.replace(/^v/, '') };
}

function clusterChecks({ server, version, survey, settings: { podResolver } }: FoundCluster): HostChecks {
  const { architecture, cpus, memory, pods } = survey.capacity;
  const { url, namespace } = server;
  const room = `${cpus} ${architecture} CPUs, ${formatSize(memory)} and ${pods} Pods`;
  const noResolver = 'Pods use the cluster’s DNS, so they can call services by name only if it reaches their zone.';
  return {
    required: { cluster: () => `${version} at ${url}, with ${room} for the namespace ${namespace}` },
    recommended: {
      usage: () =>
        survey.unmetered ? Promise.reject(survey.unmetered) : 'Pods’ CPU and memory are read from the kubelets',
      names: () =>
        podResolver
          ? `Pods look names up at ${podResolver}`
          : miss(noResolver, 'Delegate the zone, or give --pod-resolver.'),
    },
  };
}

export default {
  async detect(settings) {
    const found = await findCluster(settings);
    return (context) => new KubernetesDriver(found, context).open();
  },
  async checks(settings): Promise<HostChecks> {
    const failing = (error: unknown): HostChecks => ({ required: { cluster: () => Promise.reject(error) } });
    return findCluster(settings).then((found) => (found.ban ? failing(found.ban) : clusterChecks(found)), failing);
  },
} satisfies DriverModule<ClusterSettings>;
