import { collectDefaultMetrics, Registry } from 'prom-client';
import { packageVersion } from '../../../lib/support/package-version.ts';
import { hostsStatus, type StatusSource, serviceFigures, usageOf } from '../status.ts';
import { COUNTERS, Counters } from './counters.ts';
import { encodeMetric, type Metric, PREFIX } from './exposition.ts';
import { GAUGES, type Scrape } from './gauges.ts';

const BUILD: Metric = {
  name: 'build_info',
  type: 'gauge',
  help: 'Always 1. Its label has the version of Edgetide.',
  labels: ['version'],
};

let registry: Registry | undefined;

/**
 * Returns the process's metrics. They are made only once, since its watchers of the event loop and the heap cannot be
 * stopped.
 */
function processRegistry(): Registry {
  if (registry) return registry;
  registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // These are gauges with a counter's suffix, which promtool rejects. Each is the sum of another that stays.
  for (const kind of ['handles', 'requests', 'resources']) registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  return registry;
}

/** The fleet in Prometheus's terms. This leaves prom-client's global registry to other nodes in the same Node-RED. */
export class Metrics {
  readonly #modules: StatusSource;
  readonly #counters: Counters;

  constructor(modules: StatusSource) {
    const { catalogue, events } = modules.state;
    this.#modules = modules;
    this.#counters = new Counters(catalogue.services.keys());
    events.on('announced', (event) => this.#counters.observe(event));
    events.on('deploy', (deploy) => this.#counters.deployed(deploy));
    events.on(
      'agent',
      (_host, event) => event.type === 'connections' && this.#counters.answered(event.responses ?? {}),
    );
  }

  /** In UTF-8. */
  async encoded(flowsRunning: boolean): Promise<Buffer> {
    const scrape = this.#scrape(flowsRunning);
    return Buffer.concat([
      ...GAUGES.map((gauge) => encodeMetric(gauge, gauge.read(scrape))),
      ...this.#counters.encoded(),
      encodeMetric(BUILD, [[[packageVersion()], 1]]),
      Buffer.from(await processRegistry().metrics()),
    ]);
  }

  #scrape(flowsRunning: boolean): Scrape {
    const modules = this.#modules;
    const { state } = modules;
    const services = [...state.catalogue.services.keys()]
      .sort()
      .map((name) => Object.assign(serviceFigures(modules, name), { instances: state.served(name) }));
    const usages = services.flatMap(({ name, instances }) =>
      [...Map.groupBy(instances, ({ host }) => host)].map(([host, there]) => ({
        service: name,
        host,
        each: there.map((instance) => usageOf(state, instance)),
      })),
    );
    return {
      ...hostsStatus(modules),
      services,
      usages,
      flowsRunning,
      role: state.leadership.role,
      storeSize: state.store.history.storeSize(),
    };
  }
}

// These are Edgetide's own metrics in a scrape.
/**
 * `GET /metrics` on the orchestrator gives Prometheus text. With a login, make a token with `edgetide token create
 * prometheus --read-only`, and give it to Prometheus as `authorization.credentials`.
 *
 * An unknown value has no series, since no data is not zero. No series names an instance, and a deleted service's
 * series go with it. The `site_` series exist only in a fleet with sites, where the `service_` series cover all sites.
 * The usual `process_` and `nodejs_` metrics are there too.
 *
 * With several orchestrators, scrape each of them. All of them report hosts, instances and responses, so do not add those up.
 * Only the leader counts demand and decisions.
 *
 * The first of these alerts finds a service that is short of instances. The second finds that nobody leads, and should
 * wait for longer than a takeover. The third finds any problem that keeps clients from being served.
 *
 * ```text
 * edgetide_service_instances{state="ready"} < on (service) edgetide_service_desired_instances
 * absent(edgetide_role{role="leader"} == 1)
 * edgetide_problems{severity="danger"} > 0
 * ```
 */
export function declaredMetrics(): Metric[] {
  return [...GAUGES, ...COUNTERS, BUILD].map((metric) => ({ ...metric, name: PREFIX + metric.name }));
}
