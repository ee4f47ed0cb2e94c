import { isActive } from '../../lib/model/instance.ts';
import { warmBeside } from '../../lib/model/service.ts';
import { type Candidate, type Placement, place } from '../../lib/optimizer/placement.ts';
import { inForce, type ServiceEntry, specsOf } from '../state/index.ts';
import { candidatesFor, type PlacementView } from './candidates.ts';
import { isSpread, rankerFor } from './ranks.ts';
import { isInPool, type ServiceState } from './service-state.ts';
import { type ClusterSnapshot, Occupancy } from './snapshot.ts';
import { type DataFacts, dataFactsOf } from './stateful.ts';

/** All that a round of scheduling knows of one service. */
export interface ServiceContext {
  snapshot: ClusterSnapshot;
  occupancy: Occupancy;
  now: number;
  /** Undefined for a service that has been deleted, which is to run nothing. */
  entry: ServiceEntry | undefined;
  /** The service over all sites. */
  whole: ServiceState;
  /** Set if the service is stateful. */
  data: DataFacts | undefined;
  viewFor(scope: ServiceState): PlacementView;
  /** The hosts that matter to bringing the scope to its target. */
  candidatesFor(scope: ServiceState): Candidate[];
}

/** Until clients are seen to wait, the first instance goes to one of the hosts where they will. */
function awaitedAt({ queueHosts, instances }: ClusterSnapshot, name: string): readonly string[] {
  const [queueing, own] = [queueHosts.of(name), instances.ofService(name)];
  const waiting = queueHosts.waitingAt(name);
  if (waiting.length > 0 || own.some(isActive)) return waiting;
  return own.some(isInPool) ? [] : queueing;
}

export function wholeService(snapshot: ClusterSnapshot, name: string): ServiceState {
  const { catalogue, targets, instances, hosts, connections } = snapshot;
  const entry = catalogue.services.get(name);
  const target = entry ? targets.of(entry.service) : { count: 0 };
  return {
    target,
    warm: entry ? warmBeside(target.count, targets.limited(entry.service)) : 0,
    specs: entry ? specsOf(entry) : [],
    instances: instances.ofService(name),
    hostNamed: (host) => hosts.get(host),
    clientsOf: (id) => connections.of(id)?.open,
    awaitedAt: awaitedAt(snapshot, name),
    queuedAt: entry && isSpread(inForce(entry).service) ? snapshot.backlogs.get(name) : undefined,
  };
}

export function contextOf(
  snapshot: ClusterSnapshot,
  name: string,
  now: number,
  occupancy: Occupancy = new Occupancy(snapshot),
): ServiceContext {
  const entry = snapshot.catalogue.services.get(name);
  const failures = snapshot.failures.of(name);
  const rank = entry && rankerFor(inForce(entry), snapshot, occupancy);
  const viewFor = ({ site }: ServiceState): PlacementView => ({
    hostsByLoad: () => occupancy.emptiestFirst(site),
    load: (host) => occupancy.load(host),
    residents: (host) => occupancy.residents(host, name),
    backOff: (host, release) => failures.backOff(host, release),
    rank,
  });
  return {
    snapshot,
    occupancy,
    now,
    entry,
    viewFor,
    whole: wholeService(snapshot, name),
    data: dataFactsOf(snapshot, name),
    candidatesFor: (scope) => candidatesFor(scope, viewFor(scope), now),
  };
}

/** Finds room for a stateful service that has no host yet, as if all other stateful services were running. */
export function placeStateful(snapshot: ClusterSnapshot, name: string, now: number): Placement {
  const occupancy = new Occupancy(snapshot);
  occupancy.countReservations(name);
  const { whole, candidatesFor } = contextOf(snapshot, name, now, occupancy);
  const scope = { ...whole, target: { count: 1 }, instances: [] };
  return place(scope.target, candidatesFor(scope));
}
