import { once } from 'node:events';
import type { IncomingMessage } from 'node:http';
import { get, type RequestOptions } from 'node:https';
import { text } from 'node:stream/consumers';
import type { V1Node } from '@kubernetes/client-node';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { hostAndPort } from '../../../lib/support/addresses.ts';
import type { Consumption } from '../driver.ts';
import type { Account } from './api-server.ts';
import { RBAC_REMEDY } from './api-server.ts';
import { CONTAINER } from './manifests.ts';
import { addressOf } from './survey.ts';

const USUAL_PORT = 10_250;
const ANSWER_LIMIT_MS = 3000;
const FRESH_MS = 1500;
// A node that is down would otherwise hold up the figures of all the others, each time.
const REST_MS = 15_000;
const SAMPLE = /^container_(cpu_usage_seconds_total|memory_working_set_bytes)\{(.*)\} (\S+) (\d+)$/gm;

/** By Pod, from a kubelet's /metrics/resource. */
export function consumptionIn(metrics: string, namespace: string): Map<string, Consumption> {
  const parts = new Map<string, Partial<Consumption>>();
  for (const [, metric, labels = '', value, time] of metrics.matchAll(SAMPLE)) {
    const label = (name: string): string => new RegExp(`(?:^|,)${name}="([^"]*)"`).exec(labels)?.[1] ?? '';
    if (label('namespace') !== namespace || label('container') !== CONTAINER) continue;
    const part = metric?.startsWith('cpu')
      ? { cpuSeconds: Number(value), takenAt: Number(time) }
      : { memory: Number(value) };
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
  readonly #account: Account;
  readonly #ports: Map<string | undefined, number | undefined>;
  readonly #readings = new Map<string, { until: number; pods: Promise<Map<string, Consumption>> }>();

  constructor(account: Account, nodes: readonly V1Node[]) {
    this.#account = account;
    this.#ports = new Map(nodes.map((node) => [addressOf(node), node.status?.daemonEndpoints?.kubeletEndpoint?.Port]));
  }

  /** Undefined if at least one of the first few nodes can be read. */
  whyUnreadable(): Promise<EdgetideError | undefined> {
    const some = [...this.#ports.keys()].slice(0, 3);
    return Promise.any(some.map((address) => this.#read(address))).then(
      () => undefined,
      ({ errors }: AggregateError) => errors[0],
    );
  }

  async consumption(node: string, pod: string): Promise<Consumption | undefined> {
    let reading = this.#readings.get(node);
    if (!reading || performance.now() > reading.until) {
      const done = (pods: Map<string, Consumption>, goodForMs: number): Map<string, Consumption> => {
        next.until = performance.now() + goodForMs;
        return pods;
      };
      const pods = this.#read(node).then(
        (found) => done(found, FRESH_MS),
        () => done(new Map(), REST_MS),
      );
      const next = { until: Infinity, pods };
      reading = next;
      this.#readings.set(node, next);
    }
    return (await reading.pods).get(pod);
  }

  async #read(address: string | undefined): Promise<Map<string, Consumption>> {
    const target = hostAndPort(address ?? 'a node', this.#ports.get(address) ?? USUAL_PORT);
    let remedy = 'Let the agent reach that port, and have the cluster’s authority sign the kubelet’s certificate.';
    try {
      if (!address) throw new Error('it has no internal address');
      const options: RequestOptions = {};
      await this.#account.config.applyToHTTPSOptions(options);
      // A connection of its own, since the client's would expect the API server's name.
      const own = { agent: false, servername: undefined, signal: AbortSignal.timeout(ANSWER_LIMIT_MS) };
      const request = get(`https://${target}/metrics/resource`, { ...options, ...own }).on('error', () => undefined);
      const [response] = (await once(request, 'response')) as [IncomingMessage];
      const body = await text(response);
      if (response.statusCode === 200) return consumptionIn(body, this.#account.namespace);
      remedy = RBAC_REMEDY;
      throw new Error(`it answered ${response.statusCode}`);
    } catch (error) {
      const problem = `Pods’ CPU and memory cannot be read from the kubelet at ${target}: ${messageOf(error)}.`;
      throw new EdgetideError('unavailable', problem, remedy);
    }
  }
}
