import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DEFAULT_TARGET, SYNC_SECONDS } from '../../../evaluation/backtest/hpa.ts';
import type { Cluster, KubernetesLab, KubernetesNode } from '../../cluster/harness/kubernetes.ts';
import { hasExited } from '../../lab/harness/command.ts';
import { isListening, startDaemon } from '../../lab/harness/daemon.ts';
import type { Arena } from '../contenders/arena.ts';
import { deploymentOf, noteClusterVersions } from '../contenders/kubernetes.ts';
import { noteVersionOf } from '../support/versions.ts';
import { until } from '../support/waiting.ts';
import { METRIC, METRICS_API } from './custom-metrics.ts';
import { PORT } from './image.ts';
import type { IngressSettings } from './ingress-main.ts';
import { watchContainerd } from './lifetimes.ts';
import { type PodSighting, podTimes } from './pods.ts';
import { type Course, type Racer, SERVICE } from './racer.ts';

const METRICS_PORT = 16_443;
/** As long as Edgetide lets an instance drain. The default, 30, would cut off the longest requests. */
const GRACE_SECONDS = 120;
const SOCKET = 'haproxy.sock';

/** A request that meets a Pod as it ends is passed to another. */
function haproxyConfig({ address, dir }: KubernetesNode): string {
  return `global
  stats socket unix@${join(dir, SOCKET)} mode 600 level admin
listen ${SERVICE}
  mode http
  bind ${address}:${PORT}
  balance leastconn
  retries 30
  retry-on conn-failure empty-response
  option redispatch 1
  timeout connect 2s
  timeout queue 1h
  timeout client 1h
  timeout server 1h
`;
}

function entriesOf(log: string): { pod?: PodSighting; metric?: { time: number } }[] {
  return log
    .split('\n')
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

async function startHaproxy(node: KubernetesNode): Promise<void> {
  const config = join(node.dir, 'haproxy.cfg');
  await writeFile(config, haproxyConfig(node));
  await noteVersionOf('haproxy', '-v');
  const isReady = (): Promise<boolean> => isListening(node, node.address, PORT);
  await startDaemon(node, { name: 'haproxy', command: ['haproxy', '-db', '-f', config], isReady });
}

/** The adapter listens on the loopback of the API server's machine, which is all that guards it. */
async function registerAdapter({ apply, kubectl }: Cluster): Promise<void> {
  const service = { namespace: 'default', name: 'metrics' };
  const name = `${METRICS_API.version}.${METRICS_API.group}`;
  await apply({
    apiVersion: 'v1',
    kind: 'Service',
    metadata: service,
    spec: { type: 'ExternalName', externalName: '127.0.0.1' },
  });
  await apply({
    apiVersion: 'apiregistration.k8s.io/v1',
    kind: 'APIService',
    metadata: { name },
    spec: {
      ...METRICS_API,
      service: { ...service, port: METRICS_PORT },
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  });
  await kubectl('wait', `apiservice/${name}`, '--for=condition=Available', '--timeout=100s');
}

interface HpaRacer extends Racer {
  /** The first time from `earliest` at which the HPA is due to read its metric. */
  nextLook(earliest: number): Promise<number>;
}

function autoscalerOf(maxReplicas: number): object {
  const target = { type: 'AverageValue', averageValue: String(DEFAULT_TARGET) };
  return {
    apiVersion: 'autoscaling/v2',
    kind: 'HorizontalPodAutoscaler',
    metadata: { name: 'web' },
    spec: {
      scaleTargetRef: { apiVersion: 'apps/v1', kind: 'Deployment', name: 'web' },
      maxReplicas,
      // The API server fills in the documented defaults. With no such field the controller takes an older path, which
      // goes on growing for five minutes after a burst, and would cost Kubernetes far more instance time.
      behavior: {},
      metrics: [{ type: 'Pods', pods: { metric: { name: METRIC }, target } }],
    },
  };
}

/** A Deployment under an HPA. Its Pods have no readiness probe, which would hold each back for up to a second. */
export async function hpaRacer({ lab }: Arena<KubernetesLab>, { image, max, output }: Course): Promise<HpaRacer> {
  const { cluster } = lab;
  const { control, server, credentials, apply, kubectl } = cluster;
  const node = cluster.nodes[0] as KubernetesNode;
  const instances = watchContainerd(node, image);
  await noteClusterVersions(cluster);
  await startHaproxy(node);
  const haproxy = { folder: node.dir, socket: SOCKET };
  const settings: IngressSettings = { server, credentials, haproxy, metricsPort: METRICS_PORT };
  const ingress = await startDaemon(control, {
    name: 'ingress',
    command: [process.execPath, join(import.meta.dirname, 'ingress-main.ts'), JSON.stringify(settings)],
    isReady: () => isListening(control, '127.0.0.1', METRICS_PORT),
  });
  async function readLog(): Promise<string> {
    const log = await readFile(join(control.dir, 'ingress.log'), 'utf8');
    if (hasExited(ingress)) throw new Error(`The cluster’s ingress controller has ended:\n${log.slice(-1000)}`);
    return log;
  }
  await registerAdapter(cluster).finally(readLog);
  await apply(deploymentOf(image, { terminationGracePeriodSeconds: GRACE_SECONDS }));
  await kubectl('rollout', 'status', 'deployment/web', '--timeout=100s');
  await apply(autoscalerOf(max));
  const isActive = '--output=jsonpath={.status.conditions[?(@.type=="ScalingActive")].status}';
  await until('the HPA reads its metric', async () => (await kubectl('get', 'hpa/web', isActive)) === 'True');

  return {
    url: `http://${node.address}:${PORT}`,
    async nextLook(earliest) {
      const [last, period] = [
        Number(entriesOf(await readLog()).findLast(({ metric }) => metric)?.metric?.time),
        SYNC_SECONDS * 1000,
      ];
      return last + period * Math.ceil((earliest - last) / period);
    },
    async finish() {
      const log = await readLog();
      await writeFile(join(output, 'hpa-ingress.jsonl'), log);
      await writeFile(join(output, 'hpa-events.txt'), await kubectl('describe', 'hpa/web'));
      const sightings = entriesOf(log).flatMap(({ pod }) => pod ?? []);
      const lifetimes = instances();
      return { lifetimes, ...podTimes(sightings, lifetimes) };
    },
  };
}
