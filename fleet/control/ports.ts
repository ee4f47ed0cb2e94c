import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import type { Host } from '../../lib/model/host.ts';
import { canShare, modeOfService, type PortMode } from '../../lib/model/ingress.ts';
import { buildNamed, type Service } from '../../lib/model/service.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import { inForce, type ServiceEntry, specOfBuild } from '../state/index.ts';

type Services = ReadonlyMap<string, ServiceEntry>;

const SPEAKS: Record<PortMode, string> = {
  tcp: 'plain TCP',
  http: 'HTTP',
  passthrough: 'its own TLS',
  tls: 'TLS',
  https: 'HTTPS',
};

function hasForwardedHost(hosts: readonly Host[]): boolean {
  return hosts.some(({ info }) => info?.advertise !== undefined);
}

/** DNS carries no port, so only HAProxy on a forwarded host can turn one into another. */
export function checkPorts(service: Service, hosts: readonly Host[]): void {
  const builds = Object.keys(service.builds).map((name) => buildNamed(service, name));
  const mapped = builds.find(({ targetPort = service.port }) => targetPort !== service.port);
  // A host that has not answered since the last start may be a forwarded one.
  if (!mapped || service.tls || hasForwardedHost(hosts) || hosts.some(({ info }) => !info)) return;
  const problem = `Build ${mapped.name} has targetPort ${mapped.targetPort}, and no host can pass port ${service.port} to it.`;
  throw new EdgetideError('invalid', problem, 'Add a forwarded host first, or make `port` the one that it listens on.');
}

/** Whether the forwarded host could run any of the service's builds, since a swap checks no ports. */
function couldRunOn(entry: ServiceEntry, host: Host): boolean {
  const { info } = host;
  if (info?.advertise === undefined) return false;
  return Object.keys(entry.service.builds).some(
    (build) => whyNotOn(host, info, specOfBuild(entry, build)) === undefined,
  );
}

interface Clash {
  other: Service;
  host: string;
}

/** The other services that cannot share its port, and could come to want it on a forwarded host. */
function clashesOf(entry: ServiceEntry, services: Services, hosts: readonly Host[]): Clash[] {
  const { name, port } = entry.service;
  const mode = modeOfService(entry.service);
  const own = hosts.filter((host) => couldRunOn(entry, host));
  if (own.length === 0) return [];
  return [...services.values()].flatMap((stored) =>
    [...new Set([stored, inForce(stored)])].flatMap((side) => {
      const other = side.service;
      if (other.name === name || other.port !== port || canShare(mode, modeOfService(other))) return [];
      const host = own.find((each) => couldRunOn(side, each));
      return host ? { other, host: host.name } : [];
    }),
  );
}

/** A clash that the stored service already has is allowed, so that the service can still be changed in other ways. */
export function checkNoClash(entry: ServiceEntry, services: Services, hosts: readonly Host[]): void {
  const { service } = entry;
  const stored = services.get(service.name);
  const known = new Set(stored && clashesOf(stored, services, hosts).map(({ other }) => `${other.name}:${other.port}`));
  const clash = clashesOf(entry, services, hosts).find(({ other }) => !known.has(`${other.name}:${other.port}`));
  if (!clash) return;
  const { other, host } = clash;
  const [own, theirs] = [service, other].map((each) => SPEAKS[modeOfService(each)]);
  const problem = `${other.name} has port ${other.port} for ${theirs}, so ${service.name} cannot have it for ${own} on a forwarded host such as ${host}.`;
  const remedy =
    'Give one of them another port, or keep them apart with `hosts` or `hostLabels`. To share it, give both `protocol: http`, or both `tls`.';
  refuseConflict(problem, remedy);
}

export function portWarnings(entry: ServiceEntry, services: Services, hosts: readonly Host[]): string[] {
  const { service } = entry;
  const [clash] = clashesOf(entry, services, hosts);
  const field = (service.tls && 'tls') || (service.proxyProtocol && 'proxyProtocol');
  const warnings: string[] = [];
  if (clash) {
    warnings.push(
      `${clash.other.name} also has port ${service.port}, and a forwarded host can run only one of the two at a time.`,
    );
  }
  if (field && hosts.every(({ info }) => info && info.advertise === undefined)) {
    warnings.push(
      `${field} needs a forwarded host, so ${service.name} waits for one. Add one with --network forwarded.`,
    );
  }
  return warnings;
}
