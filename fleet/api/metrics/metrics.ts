import { Gauge, Registry } from 'prom-client';
import type { Fleet } from '../../index.ts';
import { fleetStatus } from '../status.ts';
import { Counters } from './counters.ts';
import { GAUGES, type View } from './gauges.ts';
import { processRegistry } from './process.ts';

/** The fleet in Prometheus's terms. It leaves prom-client's global registry to other nodes in the same Node-RED. */
export class Metrics {
  readonly counters: Counters;
  readonly #fleet: Fleet;
  readonly #counted = new Registry();

  constructor(fleet: Fleet) {
    this.#fleet = fleet;
    this.counters = new Counters(this.#counted, fleet.store.catalogue.services.keys());
    fleet.subscribe((event) => this.counters.observe(event));
  }

  text(flowsRunning: boolean): Promise<string> {
    const {
      sampler,
      store,
      leadership: { role },
    } = this.#fleet;
    const demand = (service: string): number | null => sampler.total(service)?.demand ?? null;
    const view = { ...fleetStatus(this.#fleet), flowsRunning, role, demand, storeSize: store.history.storeSize() };
    return Registry.merge([gaugesOf(view), this.#counted, processRegistry()]).metrics();
  }
}

/** Made afresh for each scrape, so that whatever has left the fleet has no series. */
function gaugesOf(view: View): Registry {
  const registry = new Registry();
  for (const { name, help, labels, read } of GAUGES) {
    const gauge = new Gauge({ name: `edgetide_${name}`, help, labelNames: labels, registers: [registry] });
    // One without labels begins at 0, which an unknown value is not.
    if (labels.length === 0) gauge.remove();
    for (const [values, value] of read(view)) {
      if (value !== undefined && value !== null) gauge.labels(...values).inc(Number(value));
    }
  }
  return registry;
}
