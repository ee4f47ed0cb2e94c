import type { V1Node } from '@kubernetes/client-node';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { hostAndPort } from '../../../lib/support/addresses.ts';
import { type JsonRequest, requestText } from '../../../lib/support/http-request.ts';
import type { Consumption } from '../driver.ts';
import { type ApiServer, RBAC_REMEDY } from './api-server.ts';
import { CONTAINER } from './manifests.ts';

const USUAL_PORT = 10_250;
const ANSWER_LIMIT_MS = 3000;
const FRESH_MS = 1500;
// A node that is down would otherwise delay every reading of all the others.
const REST_MS = 15_000;
const SAMPLE = /^container_(cpu_usage_seconds_total|memory_working_set_bytes)\{(.*)\} (\S+) (\d+)$/gm;

export function addressOf({ status }: V1Node): string | undefined {
  return status?.addresses?.find(({ type }) => type === 'InternalIP')?.address;
}

/** Parses a kubelet's /metrics/resource into readings by Pod. */
export function consumptionIn(metrics: string, namespace: string): Map<string, Consumption> {
  const parts = new Map<string, Partial<Consumption>>();
  for (const [, metric, labels = '', value, time] of metrics.matchAll(SAMPLE)) {
    const label = (name: string): string => new RegExp(`(?:^|,)${name}="([^"]*)"`).exec(labels)?.[1] ?? '';
    if (label('namespace') !== namespace || label('container') !== CONTAINER) continue;
    const figure = Number(value);
    const part = metric?.startsWith('cpu') ? { cpuSeconds: figure, takenAt: Number(time) } : { memory: figure };
    parts.set(label('pod'), { ...parts.get(label('pod')), ...part });
  }
  const whole = [...parts].flatMap(([pod, { cpuSeconds, memory, takenAt }]): [string, Consumption][] =>
    cpuSeconds !== undefined && memory ? [[pod, { cpuSeconds, memory, takenAt }]] : [],
  );
  return new Map(whole);
}

/**
 * Reads what Pods use from their nodes, as metrics-server does. The way through the API server needs `nodes/proxy`,
 * which would also let the account run commands in every Pod of the cluster.
 */
export class Kubelets {
  readonly #server: ApiServer;
  readonly #ports: Map<string | undefined, number | undefined>;
  readonly #readings = new Map<string, { until: number; pods?: Promise<Map<string, Consumption> | undefined> }>();

  constructor(server: ApiServer, nodes: readonly V1Node[]) {
    this.#server = server;
    this.#ports = new Map(nodes.map((node) => [addressOf(node), node.status?.daemonEndpoints?.kubeletEndpoint?.Port]));
  }

  /** Returns undefined if at least one of the first few nodes can be read. */
  whyUnreadable(): Promise<EdgetideError | undefined> {
    const some = [...this.#ports.keys()].slice(0, 3);
    return Promise.any(some.map((address) => this.#read(address))).then(
      () => undefined,
      ({ errors }: AggregateError) => errors[0],
    );
  }

  async consumption(node: string, pod: string): Promise<Consumption | undefined> {
    const reading = this.#readings.get(node) ?? { until: 0 };
    if (performance.now() > reading.until) {
      this.#readings.set(node, reading);
      reading.until = Infinity;
      reading.pods = this.#read(node).catch(() => undefined);
      const goodForMs = (await reading.pods) ? FRESH_MS : REST_MS;
      reading.until = performance.now() + goodForMs;
    }
    return (await reading.pods)?.get(pod);
  }

  async #read(address: string | undefined): Promise<Map<string, Consumption>> {
    const target = hostAndPort(address ?? 'a node', this.#ports.get(address) ?? USUAL_PORT);
    let remedy = 'Let the agent reach that port, and have the cluster’s authority sign the kubelet’s certificate.';
    try {
      if (!address) throw new Error('it has no internal address');
      const options: JsonRequest = {};
      await this.#server.config.applyToHTTPSOptions(options);
      // The client's options name the API server, which a kubelet's certificate does not.
      const own = { servername: undefined, signal: AbortSignal.timeout(ANSWER_LIMIT_MS) };
      const { status, text } = await requestText(new URL(`https://${target}/metrics/resource`), { ...options, ...own });
      if (status === 200) return consumptionIn(text, this.#server.namespace);
      remedy = RBAC_REMEDY;
      throw new Error(`it answered ${status}`);
    } catch (error) {
      const problem = `Pods’ CPU and memory cannot be read from the kubelet at ${target}: ${messageOf(error)}.`;
      throw new EdgetideError('unavailable', problem, remedy);
    }
  }
}
