export const METRICS_API = { group: 'custom.metrics.k8s.io', version: 'v1beta2' };
export const METRIC = 'requests_in_flight';
const GROUP_VERSION = `${METRICS_API.group}/${METRICS_API.version}`;

/**
 * Answers a request to the custom metrics API, or returns undefined for a path that it lacks. A queued request belongs to
 * no Pod yet, so the ready Pods share `inFlight` equally. The HPA uses only their mean.
 */
export function metricsAnswer(path: string, pods: string[], inFlight: number, now: number): object | undefined {
  if (path === `/apis/${GROUP_VERSION}`) {
    const resource = { name: `pods/${METRIC}`, namespaced: true, kind: 'MetricValueList', verbs: ['get'] };
    return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion: GROUP_VERSION, resources: [resource] };
  }
  if (decodeURIComponent(path) !== `/apis/${GROUP_VERSION}/namespaces/default/pods/*/${METRIC}`) return undefined;
  const items = pods.map((name) => ({
    describedObject: { apiVersion: '/v1', kind: 'Pod', namespace: 'default', name },
    metric: { name: METRIC },
    timestamp: new Date(now).toISOString(),
    value: `${Math.round((1000 * inFlight) / pods.length)}m`,
  }));
  return { kind: 'MetricValueList', apiVersion: GROUP_VERSION, metadata: {}, items };
}
