import { mayRunOn } from '../../lib/model/build.ts';
import type { Host } from '../../lib/model/host.ts';
import { labelsText } from '../../lib/model/host-labels.ts';
import { lacks, offerFor } from '../../lib/model/offer.ts';
import { beyondCluster, whyNotOn, whyNotWarmOn } from '../../lib/optimizer/host-room.ts';
import { type ServiceEntry, specsOf } from '../state/index.ts';

/** What is valid in a service, but will not do what its author probably expects. */
export function warningsFor(entry: ServiceEntry, hosts: readonly Host[]): string[] {
  const { min, max, warm = 0, idle } = entry.service.replicas;
  const { base } = entry.service;
  const specs = specsOf(entry);
  // The lack of a forwarded host has a warning of its own.
  const anywhere = { publicPort: undefined, mode: undefined, proxyProtocol: undefined };
  const unplaceable = specs.filter(
    (spec) => !hosts.some((host) => host.info && !whyNotOn(host, host.info, { ...spec, ...anywhere })),
  );
  const able = specs.flatMap((spec) =>
    hosts.filter((host) => host.info && !whyNotOn(host, host.info, spec)).map((host) => ({ host, spec })),
  );
  const unmetered = able.find(({ host, spec }) => spec.metered && lacks(offerFor(host.info, spec.runtime), 'usage'));
  const known = new Set(hosts.map(({ name }) => name));
  const warnings = [
    ...specs.map(({ build, hosts: named = [] }) => {
      const unknown = named.filter((name) => !known.has(name));
      return unknown.length > 0 && `Build ${build} names hosts that are not in the fleet: ${unknown.join(', ')}.`;
    }),
    ...unplaceable.map(({ build, runtime, architectures, targets, cpus, hosts: named, hostLabels }) => {
      const platforms =
        targets?.map(({ hypervisor, architecture }) => `${hypervisor}/${architecture}`) ?? architectures;
      const needs = `${platforms ? ` for ${platforms.join(' or ')}` : ''}${cpus ? ` with ${cpus} CPUs` : ''}`;
      const labelled = labelsText(hostLabels) && `labelled ${labelsText(hostLabels)} `;
      return `No host ${named ? 'in its list ' : ''}${labelled}has the ${runtime} runtime${needs}, so build ${build} waits for one.`;
    }),
    ...specs.map((spec) => {
      const field = beyondCluster(spec);
      const cluster = field && hosts.find((host) => offerFor(host.info, spec.runtime)?.cluster && mayRunOn(spec, host));
      return (
        !!cluster && `Build ${spec.build} stays off clusters such as ${cluster.name}, which cannot honour ${field}.`
      );
    }),
    !!unmetered && `${unmetered.host.name} cannot measure an instance’s CPU, so it gets none of this service.`,
    warm > 0 &&
      able.length > 0 &&
      able.every(({ host, spec }) => whyNotWarmOn(host, spec)) &&
      'replicas.warm has no effect, since no host that can run this service can pause an instance.',
    base?.host !== undefined &&
      !known.has(base.host) &&
      `The base’s host ${base.host} is not in the fleet, so there is no base.`,
    warm > 0 && min === max && 'replicas.warm has no effect, since the minimum is the maximum.',
    idle !== undefined && min > 0 && 'replicas.idle has no effect unless replicas.min is 0.',
  ];
  return warnings.filter((warning) => warning !== false);
}
