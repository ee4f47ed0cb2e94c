import type { V1Node, V1ResourceQuota } from '@kubernetes/client-node';
import { quantityToScalar } from '@kubernetes/client-node/dist/util.js';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Cluster } from '../../../lib/model/offer.ts';
import type { ApiServer } from './api-server.ts';
import { addressOf, Kubelets } from './kubelets.ts';

interface Capacity extends Pick<Cluster, 'nodes' | 'ranges'> {
  architecture: string;
  cpus: number;
  /** In bytes. */
  memory: number;
  pods: number;
}

/** A node that is cordoned or not ready still counts, since that state is brief and the figures are kept for longer. */
function takesPods({ spec, status }: V1Node): boolean {
  const taints = (spec?.taints ?? []).filter(({ effect }) => effect !== 'PreferNoSchedule');
  const isOpen = taints.every(({ key }) => key.startsWith('node.kubernetes.io/'));
  return isOpen && status?.nodeInfo?.operatingSystem === 'linux';
}

/** A host has one architecture, so a mixed cluster offers the nodes of its commonest, unless it has chosen. */
export function usableNodes(all: readonly V1Node[], chosen?: string): V1Node[] {
  const groups = Map.groupBy(all.filter(takesPods), ({ status }) => status?.nodeInfo?.architecture ?? '');
  const [[commonest] = ['']] = [...groups].sort(
    ([a, some], [b, others]) => others.length - some.length || (a < b ? -1 : 1),
  );
  const nodes = groups.get(chosen ?? commonest);
  if (nodes) return nodes;
  throw new EdgetideError('unavailable', 'The cluster has no Linux node that takes Pods.', 'Add one, or lift a taint.');
}

/** Returns what the nodes can allocate, or the namespace's quota where that is less. */
export function capacityOf(nodes: readonly V1Node[], quotas: readonly V1ResourceQuota[]): Capacity {
  // A quota with a scope is for some Pods only.
  const binding = quotas.filter(({ spec }) => !spec?.scopes?.length && !spec?.scopeSelector);
  const amount = (resource: string): number => {
    const caps = binding.flatMap(({ spec }) =>
      ['', 'requests.', 'limits.', 'count/'].flatMap((prefix) => spec?.hard?.[prefix + resource] ?? []),
    );
    const each = nodes.map(({ status }) => Number(quantityToScalar(status?.allocatable?.[resource] ?? '0')));
    const total = each.reduce((sum, one) => sum + one, 0);
    return Math.min(Number(total.toFixed(3)), ...caps.map((cap) => Number(quantityToScalar(cap))));
  };
  return {
    architecture: nodes[0]?.status?.nodeInfo?.architecture ?? '',
    cpus: amount('cpu'),
    memory: amount('memory'),
    pods: Math.floor(amount('pods')),
    nodes: nodes.length,
    ranges: nodes.flatMap((node) => (node.spec?.podCIDR ? { subnet: node.spec.podCIDR, via: addressOf(node) } : [])),
  };
}

export interface Survey {
  capacity: Capacity;
  kubelets: Kubelets;
  /** Why Pods' CPU and memory cannot be read. */
  unmetered?: EdgetideError;
}

/** Finds what the cluster can offer now. A host keeps its architecture, and its metering once that has worked. */
export async function surveyCluster(server: ApiServer, last?: Survey): Promise<Survey> {
  const [all, quotas] = await Promise.all([
    server.core((api) => api.listNode()),
    server.core((api, namespace) => api.listNamespacedResourceQuota({ namespace })),
  ]);
  const nodes = usableNodes(all.items, last?.capacity.architecture);
  const kubelets = new Kubelets(server, nodes);
  const unmetered = last && !last.unmetered ? undefined : await kubelets.whyUnreadable();
  return { capacity: capacityOf(nodes, quotas.items), kubelets, unmetered };
}
