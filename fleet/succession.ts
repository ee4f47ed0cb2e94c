import type { FleetEvent } from '../lib/model/events.ts';
import { type InstanceSpec, isActive } from '../lib/model/instance.ts';
import type { Dispatch } from './dispatch.ts';
import type { Fleet } from './index.ts';
import { specsOf } from './state/specs.ts';
import { isWanted, type Standing } from './scheduler/service-state.ts';

type RoleEvent = Extract<FleetEvent, { type: 'leadership' }>;

/** Readies the fleet's parts as it begins or ceases to lead, and tells of each change of role. */
export class Succession {
  readonly #fleet: Fleet;
  readonly #dispatch: Dispatch;
  /** By service, the count that this term began with, until its first plan. */
  readonly #inherited = new Map<string, number>();

  constructor(fleet: Fleet, dispatch: Dispatch, emit: (event: FleetEvent) => void) {
    this.#fleet = fleet;
    this.#dispatch = dispatch;
    let told = JSON.stringify(roleEvent(fleet));
    fleet.leadership.onTerm(() => this.#termChanged());
    fleet.leadership.subscribe(() => {
      const event = roleEvent(fleet);
      if (JSON.stringify(event) === told) return;
      told = JSON.stringify(event);
      emit(event);
    });
  }

  /** Clears away what an earlier process, or an earlier leader, left unfinished. */
  tidy(): void {
    const { book, hosts, leadership } = this.#fleet;
    book.dropOrdersNotOf(leadership.epoch);
    for (const name of hosts.orphans()) this.#dispatch.forgetHost(name);
  }

  /**
   * Before each plan. A leader commands first and stores its target after, so its last rise may have reached only the
   * agents. What runs is then kept until the flow decides.
   */
  keepWhatRuns(name: string): void {
    const { store, targets, planner } = this.#fleet;
    const inherited = this.#inherited.get(name);
    const entry = this.#inherited.delete(name) ? store.catalogue.services.get(name) : undefined;
    if (!entry || targets.hold(entry.service)) return;
    const standings = planner.standings(name);
    const base = entry.rollout?.state === 'running' ? entry.rollout.base : undefined;
    // A rollout runs more than the target by design, but neither of its sides does.
    const running = Math.max(countRunning(standings), base ? countRunning(standings, specsOf(base)) : 0);
    const { count } = targets.of(entry.service);
    if (count === inherited && running > count) this.#fleet.scale(name, running, 'The last leader left them running.');
  }

  #termChanged(): void {
    const { leadership, hosts, store, sampler, pulse, sleep, rollouts, forecasts, certificates } = this.#fleet;
    // First, so that nothing is planned until the fresh snapshots are in. Each host's pushes follow its snapshot.
    if (leadership.leads) hosts.claimAll();
    this.tidy();
    rollouts.close();
    forecasts.close();
    certificates.review();
    this.#inherited.clear();
    for (const [name, { service }] of store.catalogue.services) {
      if (leadership.leads) this.#inherited.set(name, this.#fleet.targets.of(service).count);
      for (const part of [sampler, pulse]) part.forget(name);
      sleep.serviceChanged(name, performance.now());
    }
    for (const { name } of hosts.all()) this.#dispatch.letGoIfLeft(name);
    this.#fleet.reconciler.schedule(...store.catalogue.services.keys(), ...this.#fleet.book.services());
  }
}

function countRunning(standings: readonly Standing[], wanted?: readonly InstanceSpec[]): number {
  return standings.flatMap(({ instances, specs, hostNamed }) =>
    instances.filter((instance) => isActive(instance) && isWanted(instance, wanted ?? specs, hostNamed(instance.host))),
  ).length;
}

function roleEvent({ leadership }: Pick<Fleet, 'leadership'>): RoleEvent {
  const { role, epoch, leader, problem } = leadership;
  return { type: 'leadership', role, epoch, leader: leader?.name, problem };
}
