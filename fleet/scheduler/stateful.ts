import { whyBarredFrom } from '../../lib/model/build.ts';
import type { Host } from '../../lib/model/host.ts';
import { type Instance, type InstanceSpec, isActive } from '../../lib/model/instance.ts';
import { SHARING_ADVICE } from '../../lib/model/volume.ts';
import { everySpecOf, hostsOf, sourcesIn, type Writer, writersOf } from '../state/index.ts';
import type { ServiceState } from './service-state.ts';
import type { ClusterSnapshot } from './snapshot.ts';

/** What the scheduler knows of a stateful service's data. */
export interface DataFacts {
  service: string;
  writers: readonly Writer[];
  rival?: string;
  movingTo?: string;
  /** Whether the instance mounts one of the volumes. Undefined for a release that is no longer stored. */
  writes(instance: Instance): boolean | undefined;
}

/** Returns undefined unless the service is stateful. */
export function dataFactsOf({ catalogue, moves }: ClusterSnapshot, service: string): DataFacts | undefined {
  const writers = writersOf(catalogue, service);
  const entry = catalogue.services.get(service);
  if (!writers || !entry) return undefined;
  const sources = sourcesIn(catalogue, service);
  const writes = ({ release }: Instance): boolean | undefined => {
    const spec = everySpecOf(entry).find((each) => each.release === release);
    return spec && sources.some((source) => spec.volumes?.some((bind) => bind.startsWith(`${source}:`)));
  };
  return { service, writers, rival: catalogue.volumes.get(service)?.rival, movingTo: moves.get(service), writes };
}

/** Returns the writer's host, or undefined if the fleet has no such host, or another machine has taken its name. */
export function hostOfWriter({ host: name, agentId }: Writer, hostNamed: ServiceState['hostNamed']): Host | undefined {
  const host = hostNamed(name);
  return agentId === undefined || (host?.info?.agentId ?? agentId) === agentId ? host : undefined;
}

/** The data's host overrides `hosts` and `hostLabels`, since only a command moves data. */
export function withoutHostRules(spec: InstanceSpec): InstanceSpec {
  return { ...spec, hosts: undefined, hostLabels: undefined };
}

/**
 * Instances that write on another host than the recorded one, while none runs there. The record may be the older, as
 * after a restore, so they are left running until the owner chooses.
 */
export function rivalsAmong(instances: readonly Instance[], { writers, movingTo, writes }: DataFacts): Instance[] {
  const active = instances.filter((instance) => isActive(instance) && writes(instance) !== false);
  if (movingTo !== undefined) return active.filter(({ host }) => host === movingTo && !hostsOf(writers).includes(host));
  return active.some(({ host }) => hostsOf(writers).includes(host)) ? [] : active;
}

/**
 * Returns a scope for each host that has the data, limited to that host. A last scope has the instances on other hosts,
 * which are to be removed. A service that is bound to no host yet is left as it is.
 */
export function scopesWithData(whole: ServiceState, data: DataFacts): ServiceState[] {
  const { writers, rival, movingTo } = data;
  const homes = [...Map.groupBy(writers, ({ host }) => host)].map(([name, there]): ServiceState => {
    const host = there[0] && hostOfWriter(there[0], whole.hostNamed);
    const isClosed = !host || host.draining || host.leaving || (movingTo ?? rival ?? name) !== name;
    return {
      ...whole,
      target: { count: isClosed ? 0 : Math.min(there.length, whole.target.count) },
      warm: 0,
      specs: whole.specs.map((spec) => ({ ...withoutHostRules(spec), exclusive: there.length === 1 })),
      instances: whole.instances.filter((instance) => instance.host === name),
      hostNamed: (asked) => (asked === name ? host : undefined),
    };
  });
  const rivals = rivalsAmong(whole.instances, data);
  const isStray = (instance: Instance): boolean =>
    writers.length > 0 && !rivals.includes(instance) && !hostsOf(writers).includes(instance.host);
  return [...homes, { ...whole, target: { count: 0 }, warm: 0, specs: [], instances: whole.instances.filter(isStray) }];
}

/** Why the service is down, or may be, for want of the host that has its data. */
export function dataProblem({ instances, hostNamed }: ServiceState, data: DataFacts): string | undefined {
  const { service, writers, movingTo } = data;
  const move = `edgetide volume move ${service} HOST`;
  if (movingTo !== undefined) return undefined;
  const rival = data.rival ?? rivalsAmong(instances, data)[0]?.host;
  if (rival) {
    const problem = `It was found running on ${rival}, but its data is recorded on ${hostsOf(writers).join(' and ')}.`;
    return `${problem} Name the host with the right data in \`${move} --no-copy\`.`;
  }
  const problems = writers.map((writer): string | undefined => {
    const { host: name } = writer;
    const host = hostOfWriter(writer, hostNamed);
    const down = `${writers.length > 1 ? 'One instance' : 'It'} is down, since its data is on ${name}`;
    const doWithout = `run \`${move} --no-copy\` to go on with whatever a host has`;
    if (!hostNamed(name)) return `${down}, which is not in the fleet. Add that host again, or ${doWithout}.`;
    if (!host) return `${down}, and another agent has taken that name. Bring the first one back, or ${doWithout}.`;
    if (host.state === 'unreachable')
      return `${down}, which is unreachable. It starts nowhere else, so bring that host back.`;
    if (!host.draining && !host.leaving) return undefined;
    const state = host.leaving ? 'leaving the fleet' : 'drained';
    return `${down}, which is ${state}. Run \`edgetide host drain ${name} --undo\`, or \`${move}\`.`;
  });
  return [...new Set(problems)].filter(Boolean).join(' ') || undefined;
}

/** What the owner should decide about a service that runs. */
export function dataNotice({ specs, hostNamed }: ServiceState, { service, writers }: DataFacts): string | undefined {
  const move = `\`edgetide volume move ${service} HOST\``;
  if (writers.length > 1) {
    const problem = `${writers.length} instances write its volumes, on ${hostsOf(writers).join(' and ')}, and stay until you choose.`;
    return `${problem} Keep one with ${move}, or ${SHARING_ADVICE}.`;
  }
  const host = writers[0] && hostNamed(writers[0].host);
  const bars = host ? specs.map((spec) => whyBarredFrom(spec, host)) : [];
  if (!host || !bars.every(Boolean)) return undefined;
  return `It stays with its data, though ${host.name} ${bars[0]}. Move it with ${move}.`;
}
