import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { packageVersion } from '../../../lib/support/package-version.ts';
import { fleetStatus, type StatusSource } from '../status.ts';
import { Counters } from './counters.ts';
import { GAUGES, type GaugeRule, type Scrape } from './gauges.ts';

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
  const build = {
    name: 'edgetide_build_info',
    help: 'Always 1. Its label has the version of Edgetide.',
    labelNames: ['version'],
  };
  new Gauge({ ...build, registers: [registry] }).set({ version: packageVersion() }, 1);
  return registry;
}

/** The fleet in Prometheus's terms. This leaves prom-client's global registry to other nodes in the same Node-RED. */
export class Metrics {
  readonly #modules: StatusSource;
  readonly #counted = new Registry();

  constructor(modules: StatusSource) {
    const { catalogue, events } = modules.state;
    this.#modules = modules;
    const counters = new Counters(this.#counted, catalogue.services.keys());
    events.on('announced', (event) => counters.observe(event));
    events.on('deploy', (deploy) => counters.deployed(deploy));
  }

  text(flowsRunning: boolean): Promise<string> {
    const { store, leadership } = this.#modules.state;
    const { sampler } = this.#modules.demand;
    const demand = (service: string): number | null => sampler.total(service)?.demand ?? null;
    const scrape = {
      ...fleetStatus(this.#modules),
      flowsRunning,
      role: leadership.role,
      demand,
      storeSize: store.history.storeSize(),
    };
    return Registry.merge([gaugesOf(scrape), this.#counted, processRegistry()]).metrics();
  }
}

/** The gauges are made afresh for each scrape, so that whatever has left the fleet has no series. */
function gaugesOf(scrape: Scrape): Registry {
  const registry = new Registry();
  for (const rule of GAUGES) {
    const { labels, read } = rule;
    const gauge = addGauge(registry, rule);
    // A gauge without labels begins at 0, which an unknown value is not.
    if (labels.length === 0) gauge.remove();
    for (const [values, value] of read(scrape)) {
      if (value !== undefined && value !== null) gauge.labels(...values).inc(Number(value));
    }
  }
  return registry;
}

function addGauge(registry: Registry, { name, help, labels }: GaugeRule): Gauge {
  return new Gauge({ name: `edgetide_${name}`, help, labelNames: labels, registers: [registry] });
}

// This registry has every metric of a scrape, without a fleet's values.
/**
 * `GET /metrics` on the orchestrator gives Prometheus text. With a login, make a token with `edgetide token create
 * prometheus --read-only`, and give it to Prometheus as `authorization.credentials`.
 *
 * An unknown value has no series, since no data is not zero. No series names an instance, and a deleted service's
 * series go with it. The `site_` series exist only in a fleet with sites, where the `service_` series cover all sites.
 * The usual `process_` and `nodejs_` metrics are there too.
 *
 * With several orchestrators, scrape each of them. All of them report hosts and instances, so do not add those up.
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
export function declaredMetrics(): Registry {
  const declared = new Registry();
  for (const rule of GAUGES) addGauge(declared, rule);
  new Counters(declared, []);
  return Registry.merge([declared, processRegistry()]);
}
