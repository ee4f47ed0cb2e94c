import type { Decision, Target } from '../../lib/model/decision.ts';
import { type FleetEvent, topicOf } from '../../lib/model/events.ts';
import type { Service } from '../../lib/model/service.ts';
import { decisionFor, heldDecision } from '../../lib/optimizer/override.ts';
import type { SupplyLog } from '../demand/supply-log.ts';
import type { Fleet } from '../index.ts';
import { divideCount, outrightDecisions } from '../sites/divide-count.ts';
import { withRuns } from '../sites/situation-at.ts';
import type { Subject } from '../state/store/history.ts';

/** Turns the flow's decisions, commands and wake-ups into targets, and asks the flow to decide on a burst. */
export class Scaling {
  readonly #fleet: Fleet;
  readonly #supply: SupplyLog;
  readonly #emit: (event: FleetEvent) => void;

  constructor(fleet: Fleet, supply: SupplyLog, emit: (event: FleetEvent) => void) {
    this.#fleet = fleet;
    this.#supply = supply;
    this.#emit = emit;
  }

  setTarget(wanted: Decision): Decision {
    const { forecasts, store, targets } = this.#fleet;
    forecasts.settled(topicOf(wanted));
    const service = store.catalogue.services.get(wanted.service)?.service;
    const hold = service && targets.hold(service);
    return this.#aim(hold ? heldDecision(wanted, hold, targets.at(service, wanted.site)) : wanted);
  }

  scale(name: string, count: number, reason: string, site?: string): Decision {
    const fleet = this.#fleet;
    const { store, targets, holds, sleep, sampler } = fleet;
    const { service } = fleet.service(name);
    holds.refuseIfHeld(service);
    const last = site === undefined ? targets.of(service) : targets.at(service, store.catalogue.sites.named(site));
    const target = { count, core: last.core };
    const bySite = site === undefined ? divideCount(fleet, service, target) : new Map<string, Target>([[site, target]]);
    const decisions = outrightDecisions(fleet, service, bySite, reason);
    sleep.used(name, performance.now());
    const [only] = decisions.map((decision) => this.#aim(decision));
    if (only && decisions.length === 1) return only;
    const demand = sampler.total(name)?.demand ?? null;
    return decisionFor(count, reason, { ...fleet.situation(name), service, current: last.count, demand }, Date.now());
  }

  wake(service: Service, site: string): void {
    this.#fleet.cpu.forget(service.name);
    this.#emit({ type: 'wake', service: service.name, site });
    this.scale(service.name, 1, 'A lookup woke it.', site);
  }

  burst({ service, site }: Subject, demand: number): void {
    const { leadership, outside, targets, forecasts } = this.#fleet;
    if (!leadership.leads) return;
    // Its capacity is in the unit of its figure, which lookups and connections say nothing about.
    if (outside.has(service)) return;
    if (targets.hold(this.#fleet.service(service).service)) return;
    this.#emit({ type: 'burst', service, site, demand, optimizer: forecasts.optimizerFor(topicOf({ service, site })) });
  }

  /** Every count but a hold's passes here. A standby's flow may decide what it likes, to no effect. */
  #aim(taken: Decision): Decision {
    const { leadership, targets, reconciler } = this.#fleet;
    if (!leadership.leads) return taken;
    const decision = withRuns(this.#fleet, taken);
    if (targets.set(decision)) reconciler.schedule(decision.service);
    this.#supply.decided(decision);
    this.#emit({ type: 'decision', ...decision });
    return decision;
  }
}
