import type { InstanceStatus, Status } from '../../../lib/model/api-wire.ts';
import { labelList } from '../../../lib/model/host-labels.ts';
import { statefulOn } from '../../../lib/model/volume.ts';

export type HostView = Status['hosts'][number] & {
  residents: InstanceStatus[];
  /** Why instances that should move away have not. */
  obstacles: string[];
  /** The stateful services whose data is on the host. */
  stateful: string[];
};

const STATES_IN_ORDER: HostView['state'][] = ['unreachable', 'connecting', 'up'];
const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Returns the hosts with their instances: those in trouble first, then by name. */
export function hostViews({ hosts, services }: Pick<Status, 'hosts' | 'services'>): HostView[] {
  const problems = new Map(services.map(({ name, problem }) => [name, problem]));
  const withData = services.filter(({ stateful }) => stateful);
  const instances = Map.groupBy(
    services.flatMap((service) => service.instances),
    ({ host }) => host,
  );
  return hosts
    .map((host) => {
      const residents = instances.get(host.name) ?? [];
      const stuck = host.draining || host.leaving ? residents.filter(({ outgoing }) => outgoing) : [];
      const obstacles = [...new Set(stuck.map(({ service }) => service))].flatMap((service) =>
        problems.get(service) ? `${service} cannot move yet: ${problems.get(service)}` : [],
      );
      return { ...host, residents, obstacles, stateful: statefulOn(host.name, withData) };
    })
    .sort((a, b) => STATES_IN_ORDER.indexOf(a.state) - STATES_IN_ORDER.indexOf(b.state) || byName(a.name, b.name));
}

export function drainState({ leaving, draining, instances }: HostView): string | undefined {
  if (leaving) return 'leaving';
  if (draining) return instances > 0 ? 'draining' : 'drained';
  return undefined;
}

export function searchTexts(host: HostView): string[] {
  const runtimes = host.info?.runtimes.map(({ name }) => name) ?? [];
  return [
    host.name,
    host.state,
    host.site ?? '',
    drainState(host) ?? '',
    ...runtimes,
    ...labelList(host.labels),
    ...host.residents.map(({ id }) => id),
  ];
}
