import type { Host } from '../model/host.ts';
import { whyNotOn } from '../optimizer/host-room.ts';
import { specsOf } from './instance-spec.ts';
import type { ServiceEntry } from './store/catalogue.ts';

/** What is valid in a service, but will not do what its author probably expects. */
export function warningsFor(entry: ServiceEntry, hosts: readonly Host[]): string[] {
  const { min, max, warm = 0, idle } = entry.service.replicas;
  const homeless = specsOf(entry).filter((spec) => !hosts.some(({ info }) => info && !whyNotOn(info, spec)));
  const warnings = [
    ...homeless.map(({ build, runtime, architectures, cpus }) => {
      const needs = `${architectures ? ` for ${architectures.join(' or ')}` : ''}${cpus ? ` with ${cpus} CPUs` : ''}`;
      return `No host has the ${runtime} runtime${needs}, so build ${build} waits for one.`;
    }),
    warm > 0 && min === max && 'replicas.warm has no effect, since the minimum is the maximum.',
    idle !== undefined && min > 0 && 'replicas.idle has no effect unless replicas.min is 0.',
  ];
  return warnings.filter((warning) => warning !== false);
}
