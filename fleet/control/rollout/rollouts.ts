import type { Instance } from '../../../lib/model/instance.ts';
import type { Rollout } from '../../../lib/model/rollout.ts';
import type { Cancel } from '../../../lib/support/clock.ts';
import type { NameServers } from '../../dns/index.ts';
import { isOfNewRelease, type ServicePlan } from '../../scheduler/index.ts';
import type { State, StoredRollout } from '../../state/index.ts';
import type { Reconciler } from '../reconciler.ts';
import { ErrorRates } from './error-rate.ts';
import { advance, judge, rolledBack, stepMs } from './steps.ts';

// As often as agents report the answers that clients got.
const REVIEW_MS = 1000;

export function shownRollout({ from, to, revision, state, share, since, reason }: Rollout): Rollout {
  return { from, to, revision, state, share, since, ...(reason && { reason }) };
}

/** Takes each running rollout through its steps, and rolls back a release that fails. */
export class Rollouts {
  readonly #state: State;
  readonly #nameServers: NameServers;
  readonly #reconciler: Reconciler;

  /** By service. Not stored: nobody watched while the orchestrator was down, so a restart repeats the step. */
  readonly #steps = new Map<string, { since: number; cancel?: Cancel }>();
  readonly #errorRates = new Map<string, ErrorRates>();

  constructor(state: State, nameServers: NameServers, reconciler: Reconciler) {
    const { events } = state;
    this.#state = state;
    this.#nameServers = nameServers;
    this.#reconciler = reconciler;

    reconciler.on('planned', (plan) => this.#review(plan));
    events.on('instance', (instance, before, after) => after && after.state !== before?.state && this.#judge(instance));
    events.on('service', ({ name, previous }) => this.#changed(name, previous?.rollout));
    events.on('rollout', (name, previous) => this.#changed(name, previous));
    events.on('term', () => {
      for (const name of this.#errorRates.keys()) this.#forget(name);
    });
  }

  #review({ service: name, isStepReady }: ServicePlan): void {
    const { catalogue, instances, connections, leadership, clock } = this.#state;
    const entry = catalogue.services.get(name);
    if (entry?.rollout?.state !== 'running' || !leadership.leads) return;
    const { rollout, service } = entry;
    const { since = clock.monotonic(), cancel } = this.#steps.get(name) ?? {};
    const left = since + stepMs(entry, this.#nameServers.ttl) - clock.monotonic();
    const rates = this.#errorRates.get(name) ?? new ErrorRates();
    this.#errorRates.set(name, rates);
    for (const each of instances.ofService(name))
      rates.observe(each.id, isOfNewRelease(each, entry), connections.of(each.id));
    const regression = rollout.isReturn ? undefined : rates.regression();
    const next = regression
      ? rolledBack(rollout, regression)
      : advance(rollout, { isReady: isStepReady, isStepOver: left <= 0 }, service.rollout);
    cancel?.();
    this.#steps.delete(name);
    const waitMs = left > 0 ? Math.min(left, REVIEW_MS) : REVIEW_MS;
    if (next !== rollout) catalogue.putRollout(entry, next);
    else this.#steps.set(name, { since, cancel: clock.after(waitMs, () => this.#reconciler.plan(name)) });
  }

  #judge(after: Instance): void {
    const entry = this.#state.catalogue.services.get(after.service);
    if (entry?.rollout?.state !== 'running') return;
    const { rollout, service } = entry;
    if (!isOfNewRelease(after, entry) || !this.#state.leadership.leads) return;
    const instances = this.#state.instances.ofService(service.name);
    // The load, or something that both releases need, is then the cause.
    const isOldUnready = instances.some((other) => other.state === 'unready' && !isOfNewRelease(other, entry));
    if (after.state === 'unready' && (isOldUnready || rollout.isReturn)) return;
    const starting = instances.filter(({ state }) => state === 'starting');
    // A goal turns to another build after one failed start, so no retry would come.
    const next = judge(rollout, after, starting, service.goal ? { retries: 0 } : service.rollout);
    if (next !== rollout) this.#state.catalogue.putRollout(entry, next);
  }

  /** Announces a change to a rollout, whichever orchestrator made it. */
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
}
