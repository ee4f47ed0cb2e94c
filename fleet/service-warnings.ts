import type { Host } from '../model/host.ts';
import { whyNotOn } from '../optimizer/host-room.ts';
import { specsOf } from './instance-spec.ts';
import type { ServiceEntry } from './store/catalogue.ts';

/** What is valid in a service, but will not do what its author probably expects. */
export function warningsFor(entry: ServiceEntry, hosts: readonly Host[]): string[] {
  const { min, warm, idle } = entry.service.replicas;
  const homeless = specsOf(entry).filter((spec) => !hosts.some(({ info }) => info && !whyNotOn(info, spec)));
  const warnings = [
    ...homeless.map(({ build, runtime, architectures, cpus }) => {
      const needs = `${architectures ? ` for ${architectures.join(' or ')}` : ''}${cpus ? ` with ${cpus} CPUs` : ''}`;
      return `No host has the ${runtime} runtime${needs}, so build ${build} waits for one.`;
    }),
    Boolean(warm) && 'replicas.warm has no effect in this version: no instance is kept warm.',
    idle !== undefined && 'replicas.idle has no effect in this version: the forecast alone decides when to stop.',
    min === 0 && 'With a minimum of 0, lookups get no address until the next interval has started an instance.',
  ];
  return warnings.filter((warning) => warning !== false);
}
