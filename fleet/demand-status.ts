import type { ServiceStatus } from '../lib/model/api-wire.ts';
import { scalesOnCpu } from '../lib/model/capacity.ts';
import type { Advice, DemandUnit } from '../lib/model/demand.ts';
import { speaksHttp } from '../lib/model/front.ts';
import type { Service } from '../lib/model/service.ts';
import type { Fleet } from './fleet.ts';
import { specsOf } from './instance-spec.ts';
import { adviseOn, type Cost } from './profiles/advice.ts';
import { kindOfHost, subjectOf } from './profiles/subject.ts';
import { inForce } from './rollout/in-force.ts';
import type { ServiceEntry } from './store/catalogue.ts';

const COSTS = { request: 'busyRequest', connection: 'busyConnection' } as const;
const COUNTED: Partial<Record<DemandUnit, Cost['per'][]>> = {
  requests: ['request'],
  connections: ['connection'],
  mixed: ['request', 'connection'],
};

function unitOf(fleet: Fleet, service: Service): DemandUnit {
  const { name } = service;
  if (fleet.outside.has(name)) return 'outside';
  if (scalesOnCpu(service)) return 'cpu';
  if (fleet.nameServers.counting === 'lookups' || fleet.sampler.total(name)?.connections === null) return 'lookups';
  const heard = fleet.book.ofService(name).flatMap(({ id }) => fleet.connections.of(id) ?? []);
  // Until an instance is heard from, it is what the hosts would count.
  const byRequest =
    heard.length > 0
      ? heard.map(({ requests }) => requests !== undefined)
      : fleet.hosts.all().flatMap(({ info }) => (info ? info.advertise !== undefined && speaksHttp(service) : []));
  if (!byRequest.includes(true)) return 'connections';
  return byRequest.includes(false) ? 'mixed' : 'requests';
}

function adviceFor(fleet: Fleet, entry: ServiceEntry, counted: readonly Cost['per'][]): Advice[] {
  const hosts = new Set(fleet.book.ofService(entry.service.name).map(({ host }) => host));
  const infos = [...hosts].flatMap((host) => fleet.hosts.get(host)?.info ?? []);
  return specsOf(entry).map((spec) => {
    // With no instance, no kind matches, and the ledger gives the latest that it has.
    const kinds = infos.length > 0 ? new Set(infos.map((info) => kindOfHost(info, spec.runtime))) : [''];
    const costs = [...kinds].flatMap((kind) =>
      counted.flatMap((per) => {
        const figure = fleet.profiles.ledger.figure(subjectOf(spec), kind, COSTS[per], true);
        return figure ? { ...figure, per } : [];
      }),
    );
    return adviseOn(spec.build, spec.cpus, costs);
  });
}

/** What a service's demand is counted in, and the capacity that its measurements suggest. */
export function demandStatus(fleet: Fleet, entry: ServiceEntry): Pick<ServiceStatus, 'unit' | 'advice'> {
  const unit = unitOf(fleet, entry.service);
  const counted = COUNTED[unit];
  return { unit, advice: counted && adviceFor(fleet, inForce(entry), counted) };
}
