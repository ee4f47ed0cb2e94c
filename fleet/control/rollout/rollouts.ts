import { instanceCapacity } from '../../../lib/model/capacity.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import type { FleetEvent } from '../../../lib/model/events.ts';
import { type Instance, isActive, isInService } from '../../../lib/model/instance.ts';
import type { Rollout } from '../../../lib/model/rollout.ts';
import { instancesFor } from '../../../lib/optimizer/sizing.ts';
import type { Fleet } from '../../index.ts';
import { isOnTrial, isStepReady, sidesOf } from '../../scheduler/rollout-sides.ts';
import { outgoingAmong } from '../../scheduler/split.ts';
import type { ServiceEntry } from '../../state/catalogue.ts';
import { sizedAs, stopsFirstIn } from '../../state/revisions.ts';
import { inUnitOf, rolloutFor } from './begin.ts';
import { ErrorRates } from './error-rate.ts';
import { advance, judge, rolledBack, type StoredRollout, stepMs } from './steps.ts';

// As often as agents report the answers that clients got.
const REVIEW_MS = 1000;

export function shownRollout({ from, to, revision, state, share, since, reason }: Rollout): Rollout {
  return { from, to, revision, state, share, since, ...(reason && { reason }) };
}

/** Stores new revisions, and takes the rollouts that they begin through their steps. */
export class Rollouts {
  readonly #fleet: Fleet;
  readonly #emit: (event: FleetEvent) => void;
  /** By service. Not stored: nobody watched while the orchestrator was down, so a restart repeats the step. */
  readonly #steps = new Map<string, { since: number; timer?: NodeJS.Timeout }>();
  readonly #errorRates = new Map<string, ErrorRates>();

  constructor(fleet: Fleet, emit: (event: FleetEvent) => void) {
    this.#fleet = fleet;
    this.#emit = emit;
  }

  /** The revision and its rollout are one write, so no restart finds one without the other. */
  async revise({ service, images, secrets }: Omit<ServiceEntry, 'revision'>, now: number): Promise<ServiceEntry> {
    const { store, book } = this.#fleet;
    const stored = store.catalogue.services.get(service.name);
    const previous = stored && inUnitOf(service, stored);
    const ready = book.ofService(service.name).filter(isInService);
    const next = { service, images, secrets, revision: (previous?.revision ?? 0) + 1 };
    const rollout = previous && rolloutFor(previous, next, ready, now);
    const entry = await store.catalogue.putService({ ...next, rollout }, now);
    if (previous && rollout && rollout !== previous.rollout) {
      this.forget(service.name);
      if (rollout.state === 'running') this.#makeUpCapacity(previous, entry);
      this.#announce(service.name, rollout);
    }
    return entry;
  }

  /** Before each plan. */
  review(name: string): void {
    const entry = this.#fleet.store.catalogue.services.get(name);
    if (entry?.rollout?.state !== 'running' || !this.#fleet.leadership.leads) return;
    const { rollout, service } = entry;
    const step = this.#steps.get(name) ?? { since: performance.now() };
    const left = step.since + stepMs(entry, this.#fleet.nameServers.ttl) - performance.now();
    const verdict = rollout.isReturn ? undefined : this.#judgeAnswers(entry);
    const facts = { isReady: this.#isReady(entry), hasStood: left <= 0 };
    const next = verdict ? rolledBack(rollout, verdict) : advance(rollout, facts, service.rollout);
    this.#endStep(name);
    if (next === rollout) {
      const timer = setTimeout(
        () => this.#fleet.reconciler.schedule(name),
        left > 0 ? Math.min(left, REVIEW_MS) : REVIEW_MS,
      );
      this.#steps.set(name, { since: step.since, timer });
    } else {
      this.#put(name, rollout, next);
      this.review(name);
    }
  }

  instanceChanged(before: Instance | undefined, after: Instance): void {
    const entry = this.#fleet.store.catalogue.services.get(after.service);
    if (entry?.rollout?.state !== 'running' || after.state === before?.state) return;
    const { rollout, service } = entry;
    if (!isOnTrial(after, entry) || !this.#fleet.leadership.leads) return;
    const instances = this.#fleet.book.ofService(service.name);
    // The load, or something that both sides need, is then the cause.
    const isOldUnready = instances.some((other) => other.state === 'unready' && !isOnTrial(other, entry));
    if (after.state === 'unready' && (isOldUnready || rollout.isReturn)) return;
    const starting = instances.filter(({ state }) => state === 'starting');
    // A goal turns to another build after one failed start, so no retry would come.
    const next = judge(rollout, after, starting, service.goal ? { retries: 0 } : service.rollout);
    if (next !== rollout) this.#put(service.name, rollout, next);
  }

  /** For a step that another orchestrator has taken. */
  stepped(name: string, last: StoredRollout | undefined): void {
    const { store, reconciler, pullAhead } = this.#fleet;
    const next = store.catalogue.services.get(name)?.rollout;
    reconciler.serviceChanged(name);
    pullAhead.serviceChanged();
    if (next && (next.state !== last?.state || next.share !== last.share)) this.#announce(name, next);
  }

  forget(name: string): void {
    this.#endStep(name);
    this.#errorRates.delete(name);
  }

  #endStep(name: string): void {
    clearTimeout(this.#steps.get(name)?.timer);
    this.#steps.delete(name);
  }

  close(): void {
    for (const name of this.#steps.keys()) this.forget(name);
  }

  /** A service that stops first has no sides, and its one step is ready once every instance has been replaced. */
  #isReady(entry: ServiceEntry): boolean {
    const { planner, interval, targets, book } = this.#fleet;
    const standings = planner.standings(entry.service.name);
    if (!stopsFirstIn(entry)) {
      return standings.every((standing) => {
        const sides = sidesOf(entry, standing, interval);
        return !sides || isStepReady(sides, standing);
      });
    }
    const isOutgoing = outgoingAmong(entry, standings, interval);
    const { hosts } = this.#fleet;
    const active = book
      .ofService(entry.service.name)
      .filter((each) => isActive(each) && hosts.get(each.host)?.state === 'up');
    const isReplaced = active.every((each) => each.state === 'ready' && !isOutgoing(each, hosts.get(each.host)));
    return isReplaced && active.length >= targets.of(entry.service).count;
  }

  /** Why the new release's answers are clearly worse than the old one's, where a forwarded host sees them. */
  #judgeAnswers(entry: ServiceEntry): string | undefined {
    const { book, connections } = this.#fleet;
    const { name } = entry.service;
    const rates = this.#errorRates.get(name) ?? new ErrorRates();
    this.#errorRates.set(name, rates);
    for (const each of book.ofService(name)) rates.observe(each.id, isOnTrial(each, entry), connections.of(each.id));
    return rates.verdict();
  }

  #put(name: string, last: StoredRollout, next: StoredRollout): void {
    const { store, pullAhead } = this.#fleet;
    store.catalogue
      .putRollout(name, next)
      .catch((error: unknown) =>
        this.#emit({ type: 'fault', message: `A rollout was not stored: ${messageOf(error)}` }),
      );
    if (next.state !== 'running') this.forget(name);
    if (next.state === 'done') this.#fleet.dropUnusedSecrets();
    if (next.state === 'rolled-back') pullAhead.serviceChanged();
    if (next.state !== last.state || next.share !== last.share) this.#announce(name, next);
  }

  #announce(service: string, rollout: Rollout): void {
    this.#emit({ type: 'rollout', service, ...shownRollout(rollout) });
  }

  /** The count was decided for the old instances, and the rollout may be over before the flow next decides. */
  #makeUpCapacity(previous: ServiceEntry, entry: ServiceEntry): void {
    const { targets, interval, store } = this.#fleet;
    const { service } = entry;
    const { count: total, builds } = targets.of(previous.service);
    if (builds || service.goal || targets.hold(service)) return;
    const capacityOf = (each: ServiceEntry): number => instanceCapacity(sizedAs(each, interval), interval);
    const raise = (count: number, current: number, site?: string): void => {
      const needed = instancesFor(count * capacityOf(previous), capacityOf(entry));
      const reason = `It takes ${needed} of the new instances to serve as much as ${count}.`;
      if (needed > Math.max(count, current)) this.#fleet.scale(service.name, needed, reason, site);
    };
    const { sites } = store.catalogue;
    for (const site of sites.inUse ? sites.names : []) raise(targets.at(previous.service, site).count, 0, site);
    raise(total, targets.of(service).count);
  }
}
