import { isIP } from 'node:net';
import { runtimeClassSchema } from '../../../lib/model/build.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { matching } from '../../../lib/model/fields.ts';
import type { Runtime } from '../../../lib/model/runtimes.ts';
import { validate } from '../../../lib/model/validate.ts';
import { isLoopback } from '../../../lib/support/addresses.ts';

export interface ClusterSettings {
  kubeconfig?: string;
  inCluster?: boolean;
  namespace?: string;
  runtimeClass?: string;
  podResolver?: string;
}

export const namespaceSchema = matching(/^[a-z0-9]([a-z0-9-]{0,61}[a-z0-9])?$/, 'must be a DNS label such as edgetide');

/** Needs no Kubernetes client, so every agent can call it. `runtime` is any cluster runtime that was asked for. */
export function checkClusterFlags(settings: ClusterSettings, runtime: Runtime | undefined): void {
  const { kubeconfig, inCluster, namespace, runtimeClass, podResolver } = settings;
  if (runtime !== 'kubernetes') {
    if ([kubeconfig, inCluster, namespace, runtimeClass, podResolver].every((flag) => flag === undefined)) return;
    const problem = 'The flags for a cluster are only for the kubernetes runtime.';
    throw new EdgetideError('invalid', problem, 'Add --runtime kubernetes, or leave them out.');
  }
  if (!kubeconfig === !inCluster) {
    const problem = 'The kubernetes runtime must be told of one cluster, and looks for none by itself.';
    throw new EdgetideError('invalid', problem, 'Give either --kubeconfig FILE or --in-cluster.');
  }
  validate(namespaceSchema.optional(), namespace, { name: 'The namespace', remedy: 'Correct --namespace.' });
  const subject = { name: 'The RuntimeClass', remedy: 'Correct --runtime-class.' };
  validate(runtimeClassSchema.optional(), runtimeClass, subject);
  if (podResolver === undefined) return;
  if (!isIP(podResolver) || isLoopback(podResolver) || /^[0:.]+$|%/.test(podResolver)) {
    const remedy = 'Give --pod-resolver this machine’s address on the Pods’ network, such as 10.42.0.1.';
    throw new EdgetideError('invalid', `Pods cannot look names up at ${JSON.stringify(podResolver)}.`, remedy);
  }
}
