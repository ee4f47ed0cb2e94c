import { readdir, readFile, rm } from 'node:fs/promises';
import { join } from 'node:path';
import type { Cluster, KubernetesLab, KubernetesNode } from '../../cluster/harness/kubernetes.ts';
import { POD_BRIDGE } from '../../cluster/harness/kubernetes-node.ts';
import type { Call } from '../client/call.ts';
import { noteVersion } from '../support/versions.ts';
import { until } from '../support/waiting.ts';
import type { Arena } from './arena.ts';
import type { Contender } from './contender.ts';
import { hastenArp, lowestFree } from './peer-network.ts';

export function deploymentOf(image: string, podSettings: object = {}): object {
  const labels = { app: 'web' };
  const spec = {
    containers: [{ name: 'nginx', image, imagePullPolicy: 'IfNotPresent' }],
    // The kubelet would mount the token's volume first, and looks only every 300 ms whether that is done.
    automountServiceAccountToken: false,
    enableServiceLinks: false,
    dnsPolicy: 'Default',
    ...podSettings,
  };
  return {
    apiVersion: 'apps/v1',
    kind: 'Deployment',
    metadata: { name: 'web' },
    spec: { replicas: 1, selector: { matchLabels: labels }, template: { metadata: { labels }, spec } },
  };
}

/** With no record of the last address that it gave out, the CNI plugin gives the lowest free one, as Docker does. */
async function nextAddresses(node: KubernetesNode, count: number): Promise<string[]> {
  await hastenArp(node, POD_BRIDGE);
  await rm(join(node.leases, 'last_reserved_ip.0'), { force: true });
  return lowestFree(node, await readdir(node.leases), count);
}

export async function noteClusterVersions({ kubectl }: Cluster): Promise<void> {
  const nodeInfo = (field: string): Promise<string> => kubectl('get', 'nodes', `-o=jsonpath={..nodeInfo.${field}}`);
  noteVersion('Kubernetes', await nodeInfo('kubeletVersion'));
  noteVersion('containerd', await nodeInfo('containerRuntimeVersion'));
}

/** A Deployment in a cluster of one node. It adds `count` Pods to one. */
export async function kubernetes({ lab, client }: Arena<KubernetesLab>, count = 1): Promise<Contender> {
  const { server, credentials, nodes, apply } = lab.cluster;
  await noteClusterVersions(lab.cluster);
  const access = { ca: await readFile(credentials.certificate, 'utf8'), token: credentials.adminToken };
  const scaleTo = (replicas: number): Call => ({
    ...access,
    url: `${server}/apis/apps/v1/namespaces/default/deployments/web/scale`,
    method: 'PUT',
    body: { apiVersion: 'autoscaling/v1', kind: 'Scale', metadata: { name: 'web' }, spec: { replicas } },
  });
  const untilPods = (pods: number): Promise<void> =>
    until(`Kubernetes runs ${pods} Pods and keeps no other`, async () => {
      const list = await client.call({ ...access, url: `${server}/api/v1/namespaces/default/pods` });
      const { items } = list as { items: { status: { phase: string } }[] };
      return items.length === pods && items.every(({ status }) => status.phase === 'Running');
    });

  await apply(deploymentOf(lab.nginxImage));
  await untilPods(1);
  return {
    prepare: async () => ({
      command: scaleTo(1 + count),
      place: { addresses: await nextAddresses(nodes[0] as KubernetesNode, count) },
      count,
    }),
    finish: () => untilPods(1 + count),
    async undo() {
      await client.call(scaleTo(1));
      await untilPods(1);
    },
  };
}
