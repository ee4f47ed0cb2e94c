import { collectDefaultMetrics, Gauge, Registry } from 'prom-client';
import { packageVersion } from '../../../lib/support/package-version.ts';

let registry: Registry | undefined;

/** Made at the first scrape and only once, since its watchers of the event loop and the heap cannot be stopped. */
export function processRegistry(): Registry {
  if (registry) return registry;
  registry = new Registry();
  collectDefaultMetrics({ register: registry });
  // These are gauges with a counter's suffix, which promtool rejects. Each is the sum of another that stays.
  for (const kind of ['handles', 'requests', 'resources']) registry.removeSingleMetric(`nodejs_active_${kind}_total`);
  const build = { name: 'edgetide_build_info', help: 'The version of Edgetide.', labelNames: ['version'] };
  new Gauge({ ...build, registers: [registry] }).set({ version: packageVersion() }, 1);
  return registry;
}
