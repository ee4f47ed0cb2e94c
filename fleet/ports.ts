import { EdgetideError } from '../model/errors.ts';
import type { Host } from '../model/host.ts';
import { buildNamed, type Service } from '../model/service.ts';
import type { ServiceEntry } from './store/catalogue.ts';

function hasForwardedHost(hosts: readonly Host[]): boolean {
  return hosts.some(({ info }) => info?.advertise !== undefined);
}

/** DNS carries no port, so only HAProxy on a forwarded host can turn one into another. */
export function checkPorts(service: Service, hosts: readonly Host[]): void {
  const builds = Object.keys(service.builds).map((name) => buildNamed(service, name));
  const mapped = builds.find(({ targetPort = service.port }) => targetPort !== service.port);
  // A host that has not answered since the last start may be a forwarded one.
  if (!mapped || hasForwardedHost(hosts) || hosts.some(({ info }) => !info)) return;
  const problem = `Build ${mapped.name} has targetPort ${mapped.targetPort}, and no host can pass port ${service.port} to it.`;
  throw new EdgetideError('invalid', problem, 'Add a forwarded host first, or make `port` the one that it listens on.');
}

export function portWarnings(
  { name, port }: Service,
  services: ReadonlyMap<string, ServiceEntry>,
  hosts: readonly Host[],
): string[] {
  const rival = [...services.values()].find(({ service }) => service.port === port && service.name !== name);
  if (!rival || !hasForwardedHost(hosts)) return [];
  return [`${rival.service.name} also has port ${port}, and a forwarded host can run only one of the two at a time.`];
}
