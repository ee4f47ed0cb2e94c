import { instanceCapacity } from '../../../lib/model/capacity.ts';
import { type Instance, isInService } from '../../../lib/model/instance.ts';
import type { Rollout } from '../../../lib/model/rollout.ts';
import { instancesFor } from '../../../lib/optimizer/sizing.ts';
import type { Cancel } from '../../../lib/support/clock.ts';
import type { NameServers } from '../../dns/index.ts';
import type { ServicePlan } from '../../scheduler/index.ts';
import { isOnTrial } from '../../scheduler/index.ts';
import type { ServiceEntry, State, StoredRollout } from '../../state/index.ts';
import { sizedAs } from '../../state/index.ts';
import type { Reconciler } from '../reconciler.ts';
import type { Scaling } from '../scaling.ts';
import { inUnitOf, rolloutFor } from './begin.ts';
import { ErrorRates } from './error-rate.ts';
import { advance, judge, rolledBack, stepMs } from './steps.ts';

// As often as agents report the answers that clients got.
const REVIEW_MS = 1000;

export function shownRollout({ from, to, revision, state, share, since, reason }: Rollout): Rollout {
  return { from, to, revision, state, share, since, ...(reason && { reason }) };
}

/** Stores new revisions, and takes the rollouts that they begin through their steps. */
export class Rollouts {
  readonly #state: State;
  readonly #nameServers: NameServers;
  readonly #reconciler: Reconciler;
  readonly #scaling: Scaling;
  /** By service. Not stored: nobody watched while the orchestrator was down, so a restart repeats the step. */
  readonly #steps = new Map<string, { since: number; cancel?: Cancel }>();
  readonly #errorRates = new Map<string, ErrorRates>();

  constructor(state: State, nameServers: NameServers, reconciler: Reconciler, scaling: Scaling) {
    const { events } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    this.#reconciler = reconciler;
    this.#scaling = scaling;
    reconciler.on('planned', (plan) => this.#review(plan));
    events.on(
      'instance',
      (_instance, before, after) => after && after.state !== before?.state && this.#judgeInstance(after),
    );
    events.on('service', ({ name, previous }) => this.#changed(name, previous?.rollout));
    events.on('rollout', (name, previous) => this.#changed(name, previous));
    events.on('term', () => {
      for (const name of this.#steps.keys()) this.#forget(name);
    });
  }

  /** The revision and its rollout are one write, so no restart finds one without the other. */
  async revise({ service, images, secrets }: Omit<ServiceEntry, 'revision'>): Promise<ServiceEntry> {
    const { catalogue, instances, clock } = this.#state;
    const stored = catalogue.services.get(service.name);
    const previous = stored && inUnitOf(service, stored);
    const ready = instances.ofService(service.name).filter(isInService);
    const next = { service, images, secrets, revision: (previous?.revision ?? 0) + 1 };
    const rollout = previous && rolloutFor(previous, next, ready, clock.now());
    const entry = await catalogue.putService({ ...next, rollout }, clock.now());
    if (previous && rollout?.state === 'running' && rollout !== previous.rollout) this.#makeUpCapacity(previous, entry);
    return entry;
  }

  #review({ service: name, isStepReady }: ServicePlan): void {
    const { catalogue, leadership, clock } = this.#state;
    const entry = catalogue.services.get(name);
    if (entry?.rollout?.state !== 'running' || !leadership.leads) return;
    const { rollout, service } = entry;
    const { since = clock.monotonic(), cancel } = this.#steps.get(name) ?? {};
    const left = since + stepMs(entry, this.#nameServers.ttl) - clock.monotonic();
    const verdict = rollout.isReturn ? undefined : this.#judgeAnswers(entry);
    const next = verdict
      ? rolledBack(rollout, verdict)
      : advance(rollout, { isReady: isStepReady, hasStood: left <= 0 }, service.rollout);
    cancel?.();
    this.#steps.delete(name);
    if (next !== rollout) return catalogue.putRollout(entry, next);
    const waitMs = left > 0 ? Math.min(left, REVIEW_MS) : REVIEW_MS;
    this.#steps.set(name, { since, cancel: clock.after(waitMs, () => this.#reconciler.plan(name)) });
  }

  #judgeInstance(after: Instance): void {
    const entry = this.#state.catalogue.services.get(after.service);
    if (entry?.rollout?.state !== 'running') return;
    const { rollout, service } = entry;
    if (!isOnTrial(after, entry) || !this.#state.leadership.leads) return;
    const instances = this.#state.instances.ofService(service.name);
    // The load, or something that both sides need, is then the cause.
    const isOldUnready = instances.some((other) => other.state === 'unready' && !isOnTrial(other, entry));
    if (after.state === 'unready' && (isOldUnready || rollout.isReturn)) return;
    const starting = instances.filter(({ state }) => state === 'starting');
    // A goal turns to another build after one failed start, so no retry would come.
    const next = judge(rollout, after, starting, service.goal ? { retries: 0 } : service.rollout);
    if (next !== rollout) this.#state.catalogue.putRollout(entry, next);
  }

  /** For a change that was made here or by another orchestrator. */
  #changed(service: string, last: StoredRollout | undefined): void {
    const next = this.#state.catalogue.services.get(service)?.rollout;
    const isAnother = next?.revision !== last?.revision;
    if (isAnother || next?.state !== 'running') this.#forget(service);
    if (next && (isAnother || next.state !== last?.state || next.share !== last.share)) {
      this.#state.events.announce({ type: 'rollout', service, ...shownRollout(next) });
    }
  }

  #forget(name: string): void {
    this.#steps.get(name)?.cancel?.();
    this.#steps.delete(name);
    this.#errorRates.delete(name);
  }

  /** Why the new release's answers are clearly worse than the old one's, where a forwarded host sees them. */
  #judgeAnswers(entry: ServiceEntry): string | undefined {
    const { instances, connections } = this.#state;
    const { name } = entry.service;
    const rates = this.#errorRates.get(name) ?? new ErrorRates();
    this.#errorRates.set(name, rates);
    for (const each of instances.ofService(name))
      rates.observe(each.id, isOnTrial(each, entry), connections.of(each.id));
    return rates.verdict();
  }

  /** The count was decided for the old instances, and the rollout may be over before the flow next decides. */
  #makeUpCapacity(previous: ServiceEntry, entry: ServiceEntry): void {
    const { targets, interval, catalogue, events } = this.#state;
    const { service } = entry;
    const { count: total, builds } = targets.of(previous.service);
    if (builds || service.goal || targets.hold(service)) return;
    const capacityOf = (each: ServiceEntry): number => instanceCapacity(sizedAs(each, interval), interval);
    const raise = (count: number, current: number, site?: string): void => {
      const needed = instancesFor(count * capacityOf(previous), capacityOf(entry));
      const reason = `It takes ${needed} of the new instances to serve as much as ${count}.`;
      if (needed > Math.max(count, current))
        this.#scaling.scale(service.name, needed, reason, site).catch(events.fault);
    };
    for (const site of catalogue.sites.names)
      raise(targets.at(previous.service, site).count, targets.at(service, site).count, site);
    raise(total, targets.of(service).count);
  }
}
