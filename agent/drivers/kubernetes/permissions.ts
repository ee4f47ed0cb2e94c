import { AuthorizationV1Api } from '@kubernetes/client-node';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { type ApiServer, RBAC_REMEDY } from './api-server.ts';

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
