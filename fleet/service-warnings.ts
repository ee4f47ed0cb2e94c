import type { Host } from '../model/host.ts';
import { buildInUse, type Service } from '../model/service.ts';

/** What is valid in a service, but will not do what its author probably expects. */
export function warningsFor(service: Service, hosts: readonly Host[]): string[] {
  const { runtime } = buildInUse(service);
  const { min, warm, idle } = service.replicas;
  const hasRuntime = hosts.some(({ info }) => info?.runtimes.some(({ name }) => name === runtime));
  const warnings = [
    !hasRuntime && `No host has the ${runtime} runtime, so nothing starts until one is added.`,
    Boolean(warm) && 'replicas.warm has no effect in this version: no instance is kept warm.',
    idle !== undefined && 'replicas.idle has no effect in this version: the forecast alone decides when to stop.',
    min === 0 && 'With a minimum of 0, lookups get no address until the next interval has started an instance.',
  ];
  return warnings.filter((warning) => warning !== false);
}
