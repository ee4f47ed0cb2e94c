import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { packageVersion } from '../../../lib/support/package-version.ts';
import type { Modules } from '../lower-modules.ts';
import { fleetStatus } from '../status.ts';
import { Counters } from './counters.ts';
import { GAUGES, type Scrape } from './gauges.ts';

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
  const build = { name: 'edgetide_build_info', help: 'The version of Edgetide.', labelNames: ['version'] };
  new Gauge({ ...build, registers: [registry] }).set({ version: packageVersion() }, 1);
  return registry;
}

/** The fleet in Prometheus's terms. This leaves prom-client's global registry to other nodes in the same Node-RED. */
export class Metrics {
  readonly #modules: Modules;
  readonly #counted = new Registry();

  constructor(modules: Modules) {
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
  for (const { name, help, labels, read } of GAUGES) {
    const gauge = new Gauge({ name: `edgetide_${name}`, help, labelNames: labels, registers: [registry] });
    // A gauge without labels begins at 0, which an unknown value is not.
    if (labels.length === 0) gauge.remove();
    for (const [values, value] of read(scrape)) {
      if (value !== undefined && value !== null) gauge.labels(...values).inc(Number(value));
    }
  }
  return registry;
}
