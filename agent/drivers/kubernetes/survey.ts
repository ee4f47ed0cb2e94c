import type { EdgetideError } from '../../../lib/model/errors.ts';
import type { ApiServer } from './api-server.ts';
import { type Capacity, capacityOf, usableNodes } from './capacity.ts';
import { Kubelets } from './kubelets.ts';

export interface Survey {
  capacity: Capacity;
  kubelets: Kubelets;
  /** Why Pods' use cannot be read. */
  unmetered?: EdgetideError;
}

/** What the cluster can offer now. A host keeps its architecture, and its metering once that has worked. */
export async function surveyCluster(server: ApiServer, last?: Survey): Promise<Survey> {
  const [all, quotas] = await Promise.all([
    server.core((api) => api.listNode()),
    server.core((api, namespace) => api.listNamespacedResourceQuota({ namespace })),
  ]);
  const nodes = usableNodes(all.items, last?.capacity.architecture);
  const kubelets = new Kubelets(server.account, nodes);
  const unmetered = last && !last.unmetered ? undefined : await kubelets.whyUnreadable();
  return { capacity: capacityOf(nodes, quotas.items), kubelets, unmetered };
}
