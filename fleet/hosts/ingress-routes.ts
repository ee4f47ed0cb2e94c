// Names and keys travel beside an instance's spec, so a change of them restarts nothing. The agent passes them to
// HAProxy by its runtime API, since a reload would end every neighbour's keep-alive and HTTP/2 connections. A port's
// protocol is in the spec, so a change of protocol rolls out.

import { isDeepStrictEqual } from 'node:util';
import { messageOf } from '../../lib/model/errors.ts';
import type { KeyPair, PortMode } from '../../lib/model/ingress.ts';
import { endsTls, HTTP_PORT, isRedirectedTo, modeOf, modeOfService } from '../../lib/model/ingress.ts';
import { INGRESS_FORMAT, type IngressRoute, type RouteList } from '../../lib/model/ingress-wire.ts';
import { type Instance, publicPortOf } from '../../lib/model/instance.ts';
import { onceATurn } from '../../lib/support/clock.ts';
import type { Dns } from '../dns/index.ts';
import { answeringAs, memoized, type ServiceEntry, type State } from '../state/index.ts';
import type { Links } from './links.ts';
import { DesiredStateSender } from './sender.ts';

function sharedPorts(port: number, mode: PortMode): number[] {
  if (mode === 'tcp') return [];
  return isRedirectedTo(port, mode) ? [port, HTTP_PORT] : [port];
}

/** The service's route, without its key pair. */
const routeOf = memoized((entry: ServiceEntry): IngressRoute => {
  const { name, hostnames = [], builds } = answeringAs(entry);
  const sides = [entry, entry.rollout?.base].flatMap((side) => side?.service ?? []);
  const ports = new Set(sides.flatMap((side) => sharedPorts(side.port, modeOfService(side))));
  return { service: name, ports: [...ports], hostnames, builds: Object.keys(builds) };
});

/** A service that has a port on a host, for an instance or for its waiting clients. */
type Resident = Pick<Instance, 'service' | 'port' | 'mode'>;

/** The routes of these residents' services, and of every service with a port that they could share. */
export function routesBeside(residents: readonly Resident[], entries: Iterable<ServiceEntry>): IngressRoute[] {
  const ports = new Set(residents.flatMap((instance) => sharedPorts(instance.port ?? 0, modeOf(instance))));
  if (ports.size === 0) return [];
  const here = new Set(residents.map(({ service }) => service));
  return [...entries]
    .map(routeOf)
    .filter((route) => here.has(route.service) || route.ports.some((port) => ports.has(port)));
}

type Routes = Pick<RouteList, 'zones' | 'fronts'>;

const ZONE_CHECK_MS = 1000;

/** Keeps each forwarded host's ingress routes up to date: the names on its shared ports, and its services' keys. */
export function sendIngressRoutes(state: State, links: Links, dns: Dns): void {
  const { events, clock, catalogue, instances, hosts, leadership, queueHosts } = state;
  const keyPairs = new Map<string, KeyPair | undefined>();
  const keyPairOf = (service: string): KeyPair | undefined => {
    if (!keyPairs.has(service)) keyPairs.set(service, dns.certificates.keyPairOf(service));
    return keyPairs.get(service);
  };
  const routesOf = (host: string): Routes => {
    const queues = queueHosts.at(host).flatMap((service) => {
      const [entry, spec] = [catalogue.services.get(service), queueHosts.specAt(service, host)];
      return entry && spec ? { entry, service, port: publicPortOf(spec), mode: modeOf(spec) } : [];
    });
    const residents = [...instances.onHost(host), ...queues];
    const routes = new Map(routesBeside(residents, catalogue.services.values()).map((route) => [route.service, route]));
    for (const { entry, service, port, mode } of queues)
      routes.set(service, { ...routeOf(entry), queue: { port, mode } });
    const withTls = new Set(residents.flatMap(({ service, mode }) => (endsTls(mode) ? service : [])));
    const fronts = [...routes.values()].map((route) =>
      withTls.has(route.service) ? { ...route, keyPair: keyPairOf(route.service) } : route,
    );
    return { zones: dns.nameServers.zones, fronts };
  };

  const run = state.ids.uuid();
  let version = 0;
  const sender: DesiredStateSender<Routes> = new DesiredStateSender<Routes>(state, links, {
    isSame: isDeepStrictEqual,
    wanted: (host) => (hosts.get(host)?.info?.advertise ? routesOf(host) : undefined),
    send(client, routes) {
      const header = { format: INGRESS_FORMAT, epoch: leadership.require(), sender: run, version: ++version } as const;
      return client.call('fronts', { ...header, ...routes });
    },
    failed(host, _routes, error): string {
      const problem = `${host} has not taken its services’ names and certificates. ${messageOf(error)}`;
      if (!sender.problem(host)) events.fault(problem);
      return problem;
    },
  });

  const due = new Set<string>();
  const sendDue = onceATurn(() => {
    for (const host of due) sender.update(host);
    due.clear();
  }, clock);
  const update = (names: Iterable<string>): void => {
    for (const name of names) due.add(name);
    sendDue();
  };
  events.on('service', ({ name }) => {
    keyPairs.delete(name);
    update(catalogue.hosts.keys());
  });
  events.on('host', (name) => update([name]));
  events.on('queueHosts', (_service, changed) => update(changed));
  events.on('instance', ({ host }, before, after) => !(before && after) && update([host]));
  dns.certificates.onChange((service) => {
    keyPairs.delete(service);
    update([...instances.ofService(service).map(({ host }) => host), ...queueHosts.of(service)]);
  });
  let zones = '';
  clock.every(ZONE_CHECK_MS, () => {
    if (zones !== dns.nameServers.zones.join()) update(catalogue.hosts.keys());
    zones = dns.nameServers.zones.join();
  });
}
