import { isDeepStrictEqual } from 'node:util';
import { instanceCapacity } from '../../lib/model/capacity.ts';
import { type Decision, sharesFor, type Target } from '../../lib/model/decision.ts';
import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import { DEFAULT_SITE, parseTopic, topicOf } from '../../lib/model/events.ts';
import { type Held, type Hold, type HoldRequest, holdText } from '../../lib/model/hold.ts';
import { type Service, withinLimits } from '../../lib/model/service.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { dataSourcesOf, SHARING_ADVICE } from '../../lib/model/volume.ts';
import type { ScalingInput } from '../../lib/optimizer/decide.ts';
import { decisionFor, heldDecision } from '../../lib/optimizer/override.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import type { Demand } from '../demand/index.ts';
import type { Routing } from '../dns/index.ts';
import { countRunning, divideTarget } from '../scheduler/index.ts';
import { type ServiceEntry, type State, sizedAs } from '../state/index.ts';
import type { Reconciler } from './reconciler.ts';

/** Turns the flow's decisions and the owner's commands into targets. A hold takes a count out of all other hands. */
export class Scaling {
  readonly #state: State;
  readonly #routing: Routing;
  readonly #demand: Demand;
  readonly #reconciler: Reconciler;
  /** By service, the count that this term began with, until its first plan. */
  #inherited = new Map<string, number>();

  constructor(state: State, routing: Routing, demand: Demand, reconciler: Reconciler) {
    this.#state = state;
    this.#routing = routing;
    this.#demand = demand;
    this.#reconciler = reconciler;
    state.events.on('term', () => {
      const services = state.leadership.leads ? [...state.catalogue.services] : [];
      this.#inherited = new Map(services.map(([name, { service }]) => [name, state.targets.of(service).count]));
    });
    reconciler.on('planning', (service) => this.#keepWhatRuns(service));
  }

  /** The facts that the optimizer decides on, for one service's clients at one site. */
  input(topic: string): ScalingInput {
    const { catalogue, targets, interval } = this.#state;
    const { sampler, loads } = this.#demand;
    const { sites, hosts } = catalogue;
    const asked = parseTopic(topic);
    const entry = catalogue.service(sites.isDivided || asked.site === DEFAULT_SITE ? asked.service : topic);
    const service = sizedAs(entry, interval);
    const site = sites.named(asked.site);
    const others = sites.names.filter((other) => other !== site);
    const following = loads.following({ service: service.name, site });
    return {
      // A live count follows the load, so the learned rate is for replays. With neither, the count holds.
      service: targets.limitedAtSite(following ? loads.rated(service) : service),
      site,
      atSite:
        others.length === 0
          ? undefined
          : {
              keepsAwake: service.replicas.min === 0 && others.every((other) => targets.at(service, other).count === 0),
              has: (host) => siteOfHost(hosts.get(host)) === site,
            },
      interval,
      current: targets.at(service, site).count,
      ready: this.#routing.siteRoutes(service.name).get(site)?.ready ?? 0,
      asleep: targets.isAsleep(service),
      demand: sampler.demand(topic),
      unbacked: sampler.unbacked(topic),
      ...(following && { following }),
    };
  }

  /** Takes a decision of the flow. Resolves to the decision as taken, which differs while the service is held. */
  setTarget(wanted: Decision): Promise<Decision> {
    const { catalogue, targets } = this.#state;
    this.#demand.forecasts.settled(topicOf(wanted));
    const service = catalogue.services.get(wanted.service)?.service;
    const hold = service && targets.hold(service);
    return this.#take(hold ? heldDecision(wanted, hold, targets.at(service, wanted.site)) : wanted);
  }

  /** As `setCount`, and counts as use, so that a service that may sleep stays awake for its idle time. */
  scale(name: string, count: number, reason: string, site?: string): Promise<Decision> {
    this.#state.events.emit('used', name);
    return this.setCount(name, count, reason, site);
  }

  /** Sets a count that holds until the flow next decides. With no `site`, the count is over all sites. */
  async setCount(name: string, count: number, reason: string, site?: string): Promise<Decision> {
    const { catalogue, targets, clock } = this.#state;
    const { service } = catalogue.service(name);
    const hold = targets.hold(service);
    if (hold) {
      const remedy = `Change that with \`edgetide pin ${name} COUNT\`, or end it with \`edgetide resume ${name}\`.`;
      refuseConflict(`The service ${name} is ${holdText(hold)}.`, remedy);
    }
    if (site !== undefined) {
      const { core } = targets.at(service, catalogue.sites.named(site));
      return this.#take(this.#outright(service, site, { count, core }, reason));
    }
    const { count: current, core } = targets.of(service);
    const demand = this.#demand.sampler.total(name)?.demand ?? null;
    const input = { ...this.input(name), service: targets.limited(service), current, demand };
    const whole = decisionFor(count, reason, input, clock.now());
    const decisions = this.#divide(service, { count: whole.after, core }, whole.reason);
    const [only, another] = await Promise.all(decisions.map((decision) => this.#take(decision)));
    return only && !another ? only : whole;
  }

  /** Raises the count for a weaker release, since its rollout may be over before the flow next decides. */
  makeUpCapacity(previous: ServiceEntry, entry: ServiceEntry): void {
    const { targets, interval, catalogue, events } = this.#state;
    const { service } = entry;
    const { count: total, builds } = targets.of(previous.service);
    if (builds || service.goal || targets.hold(service)) return;
    const capacityOf = (each: ServiceEntry): number => instanceCapacity(sizedAs(each, interval), interval);
    const raise = (count: number, current: number, site?: string): void => {
      const needed = instancesFor(count * capacityOf(previous), capacityOf(entry));
      const reason = `It takes ${needed} of the new instances to serve as much as ${count}.`;
      if (needed > Math.max(count, current)) this.scale(service.name, needed, reason, site).catch(events.fault);
    };
    for (const site of catalogue.sites.names)
      raise(targets.at(previous.service, site).count, targets.at(service, site).count, site);
    raise(total, targets.of(service).count);
  }

  /** Pins the count, or pauses automatic scaling. */
  hold(name: string, request: HoldRequest): Promise<Held> {
    const { store, catalogue, targets, hosts } = this.#state;
    return store.inTurn(async () => {
      const { service } = catalogue.service(name);
      const { kind } = request;
      const last = { ...targets.of(service), kind: targets.hold(service)?.kind };
      const count = kind === 'pinned' ? checkedPin(request.count, targets.limited(service)) : last.count;
      const asked = kind === 'pinned' ? request.core : undefined;
      if (asked) hosts.named(asked.host);
      if (last.kind !== kind || last.count !== count || (asked && !isDeepStrictEqual(asked, last.core))) {
        const base = asked ? `, with a base of ${asked.count} on ${asked.host}` : '';
        const reason = `Held by a command: ${holdText({ kind, count })}${base}.`;
        await this.#setHold(service, { count, core: asked ?? last.core }, reason, kind);
      }
      return this.#held(service);
    });
  }

  /** Ends a hold. The count stays until the flow next decides. */
  resume(name: string): Promise<Held> {
    const { store, catalogue, targets } = this.#state;
    return store.inTurn(async () => {
      const { service } = catalogue.service(name);
      if (targets.hold(service))
        await this.#setHold(service, targets.of(service), 'A command resumes automatic scaling.', undefined);
      return this.#held(service);
    });
  }

  /** Sets the decision's target. On a standby it has no effect. */
  #take(decision: Decision): Promise<Decision> {
    if (!this.#state.leadership.leads) return Promise.resolve(decision);
    // With the round asked for first, the target shares its commit with the commands that follow from it.
    this.#reconciler.plan();
    this.#state.targets.set(decision);
    return this.#reconciler.explain(decision);
  }

  async #setHold(service: Service, target: Target, reason: string, kind: Hold['kind'] | undefined): Promise<void> {
    const { leadership, targets, events } = this.#state;
    leadership.require();
    const decisions = this.#divide(service, target, reason);
    await targets.setHold(decisions, kind);
    // The time of a hold does not count as idle time.
    events.emit('used', service.name);
    await Promise.all(decisions.map((decision) => this.#reconciler.explain(decision)));
  }

  #held(service: Service): Held {
    const { targets } = this.#state;
    return { service: service.name, desired: targets.of(service).count, hold: targets.hold(service) };
  }

  /** Divides a target for the whole service into a decision for each site. */
  #divide(service: Service, target: Target, reason: string): Decision[] {
    const bySite = divideTarget(this.#state, service, target, this.#state.clock.monotonic());
    return [...bySite].map(([site, own]) => this.#outright(service, site, own, reason));
  }

  /** Returns the decision for a count that no optimizer proposed, with the builds that the site has. */
  #outright(service: Service, site: string, { count, core }: Target, reason: string): Decision {
    const input = this.input(topicOf({ service: service.name, site }));
    const asked = decisionFor(count, reason, input, this.#state.clock.now());
    return { ...asked, core, ...sharesFor(asked.after, this.#state.targets.at(service, site)) };
  }

  /**
   * A leader commands first and stores its target after, so the last leader's final rise may have reached only the
   * agents. The new leader keeps what runs until the flow decides.
   */
  #keepWhatRuns(name: string): void {
    const { catalogue, targets, events } = this.#state;
    const inherited = this.#inherited.get(name);
    const entry = this.#inherited.delete(name) ? catalogue.services.get(name) : undefined;
    if (!entry || targets.hold(entry.service) || targets.of(entry.service).count !== inherited) return;
    const running = countRunning(this.#state, entry);
    if (running > inherited) this.scale(name, running, 'The last leader left them running.').catch(events.fault);
  }
}

function checkedPin(count: number, service: Service): number {
  if (withinLimits(count, service) === count) return count;
  const { min, max } = service.replicas;
  const problem = `The service ${service.name} runs from ${min} to ${max} instances, so it cannot be pinned at ${count}.`;
  const change = dataSourcesOf(service).length > 0 ? SHARING_ADVICE : 'change its replicas first';
  throw new EdgetideError('invalid', problem, `Choose a count in that range, or ${change}.`);
}
