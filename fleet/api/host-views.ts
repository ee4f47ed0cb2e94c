import type { HostView, InstanceStatus } from '../../lib/model/api-wire.ts';
import { readyCount } from '../../lib/model/status-text.ts';
import { statefulOn } from '../../lib/model/volume.ts';
import type { Modules } from './lower-modules.ts';
import { hostStatuses, serviceStatus } from './status.ts';

/** Returns every host with what runs on it. Only the services of the `open` host, and of those that empty, are read. */
export function hostViews(modules: Modules, open?: string): HostView[] {
  const { state, control } = modules;
  const { services } = state.catalogue;
  const withData = [...services.keys()]
    .map((name) => ({ name, stateful: control.volumes.status(name) }))
    .filter(({ stateful }) => stateful);
  return hostStatuses(modules).map((host) => {
    const instances = state.instances.onHost(host.name);
    const isEmptying = host.draining || host.leaving;
    const names = new Set(isEmptying || host.name === open ? instances.map(({ service }) => service) : []);
    const statuses = [...names].sort().flatMap((name) => (services.has(name) ? serviceStatus(modules, name) : []));
    const isHere = (instance: InstanceStatus): boolean => instance.host === host.name;
    const stuck = statuses.filter((each) => each.problem && each.instances.some((one) => isHere(one) && one.outgoing));
    return {
      ...host,
      ready: host.state === 'up' ? readyCount(instances) : 0,
      instanceIds: instances.map(({ id }) => id),
      residents: host.name === open ? statuses.flatMap((each) => each.instances.filter(isHere)) : [],
      obstacles: isEmptying ? stuck.map(({ name, problem }) => `${name} cannot move yet: ${problem}`) : [],
      stateful: statefulOn(host.name, withData),
    };
  });
}
