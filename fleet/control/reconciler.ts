import { EventEmitter } from 'node:events';
import { isDeepStrictEqual } from 'node:util';
import type { Decision } from '../../lib/model/decision.ts';
import { topicOf } from '../../lib/model/events.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { SERVICE_DEFAULTS, type Service, stopsFirst } from '../../lib/model/service.ts';
import { type Cancel, onceATurn } from '../../lib/support/clock.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import type { Dns } from '../dns/index.ts';
import type { CommandSender } from '../hosts/index.ts';
import type { ServicePlan, SiteChoice } from '../scheduler/index.ts';
import { explained, instanceOf, isSpilled, isSplit, schedule, siteOfOperation } from '../scheduler/index.ts';
import { hasJustFailed, inForce, type State } from '../state/index.ts';
import { DecisionQueue } from './decision-queue.ts';

interface RoundEvents {
  /** A listener may still change the service's target. */
  planning: [service: string];
  /** The plan has been carried out. */
  planned: [plan: ServicePlan];
}

/** Runs the scheduler once a round, on the services that anything has changed about, and carries out its plans. */
export class Reconciler extends EventEmitter<RoundEvents> {
  readonly #state: State;
  readonly #dns: Dns;
  readonly #commands: CommandSender;
  readonly #runSoon: () => void;
  readonly #due = new Set<string>();
  /** By service, its last plan, without the operations. */
  readonly #plans = new Map<string, ServicePlan>();
  /** The services whose last plan awaits room. */
  readonly #awaitingRoom = new Set<string>();
  readonly #retries = new Map<string, Cancel>();
  /** Each service's last definition, kept past its deletion so that its instances stop as it said. */
  readonly #definitions = new Map<string, Service>();
  readonly #decisions: DecisionQueue;

  constructor(state: State, dns: Dns, commands: CommandSender) {
    super();
    const { events, catalogue, instances } = state;
    this.#state = state;
    this.#dns = dns;
    this.#commands = commands;
    this.#runSoon = onceATurn(() => this.#runRound(), state.clock);
    this.#decisions = new DecisionQueue(state);

    const planAll = (): void => {
      for (const service of this.#plans.keys()) this.#chooseAgain(service);
      this.plan(...catalogue.services.keys(), ...instances.services());
    };
    for (const change of ['host', 'sites', 'term', 'interval'] as const) events.on(change, planAll);
    // A stateful service may give up its reservation on a host, though no instance goes.
    const planWithWaiting = (service: string): void =>
      this.plan(service, ...(catalogue.volumes.has(service) ? this.#awaitingRoom : []));
    events.on('service', ({ name }) => planWithWaiting(name));
    events.on('rollout', planWithWaiting);
    events.on('volumes', planWithWaiting);
    events.on('target', (service) => this.plan(service));
    // The round is asked for before the report is recorded, so that DNS does not wait for the store's commit.
    events.on('agent', (_host, { type }) => type === 'instance' && this.#runSoon());
    events.on('instance', ({ service }, before, after) => {
      if (hasJustFailed(before, after)) this.#chooseAgain(service);
      this.plan(service);
      // Another service may be waiting for the room that the instance leaves.
      if (!after || after.state === 'failed') this.plan(...this.#awaitingRoom);
    });
    planAll();
  }

  /** Has the services planned in the next round. Changes that arrive together share one. */
  plan(...services: string[]): void {
    for (const service of services) this.#due.add(service);
    this.#runSoon();
  }

  /** The service's plan as things now are, from a dry run if a round is still to come. */
  planOf(service: string): ServicePlan {
    return (!this.#due.has(service) && this.#plans.get(service)) || (this.#schedule([service])[0] as ServicePlan);
  }

  /** For a decision whose target has been set. The next round adds its plan's reasons, and announces and stores it. */
  explain(decision: Decision): Promise<Decision> {
    const stored = this.#decisions.add(decision);
    // A goal looks at its figures again at each decision.
    if (this.#chooseAgain(decision.service, decision.site)) this.#due.add(decision.service);
    if (this.#state.clock.isStopped) this.close();
    else this.#runSoon();
    return stored;
  }

  /** Stores the decisions that no round will explain. */
  close(): void {
    this.#decisions.announce((decision) => decision);
    this.#decisions.store();
  }

  /** Why the service has fewer instances than it should, if it has. */
  problem({ service, shortfall, allocations }: ServicePlan): string | undefined {
    const { failures, clock, instances } = this.#state;
    const failure = failures.of(service).latest(clock.monotonic());
    const isRetrying =
      failure && (isSpilled(allocations) || instances.ofService(service).some(({ state }) => state === 'failed'));
    return shortfall || isRetrying ? [shortfall, failure].filter(Boolean).join(' ') : undefined;
  }

  #runRound(): void {
    const { hosts, store } = this.#state;
    const { settled } = hosts;
    for (const service of settled ? this.#due : []) this.emit('planning', service);
    const services = settled ? [...this.#due] : this.#dueWhileUnsettled();
    if (settled) this.#due.clear();
    const plans = this.#schedule(services);

    for (const plan of plans) this.#keep(plan);
    const planned = new Map(plans.map((plan) => [plan.service, plan]));
    const changes = this.#decisions.waiting.filter(({ before, after }) => before !== after);
    const changedAt = new Map(changes.map((decision) => [topicOf(decision), decision.time]));
    this.#decisions.announce((decision) => {
      const plan = planned.get(decision.service) ?? this.#plans.get(decision.service);
      return plan ? explained(decision, plan, planned.has(decision.service)) : decision;
    });
    const isDueAgain = new Set(this.#due);
    const ordered = plans.flatMap((plan) => this.#order(plan, changedAt));
    // The plans foresaw their own commands, so those are no reason for another round.
    if (settled) for (const { service } of ordered) if (!isDueAgain.has(service)) this.#due.delete(service);
    // An address leaves DNS before its agent starts to count down the TTL, and a command is stored before it is sent.
    this.#dns.publisher.publish();
    if (ordered.length > 0) store.commit();
    this.#commands.deliver(ordered);
    for (const plan of settled ? plans : []) {
      this.#commands.weigh(plan.service, plan.weights);
      this.emit('planned', plan);
    }
  }

  /** Each host that answers makes every service due, so until the last has, only what DNS or a decision needs is planned. */
  #dueWhileUnsettled(): string[] {
    const decided = new Set(this.#decisions.waiting.map(({ service }) => service));
    return [...this.#due].filter((service) => {
      const entry = this.#state.catalogue.services.get(service);
      return decided.has(service) || !entry || !this.#plans.has(service) || isSplit(entry);
    });
  }

  #schedule(services: readonly string[]): ServicePlan[] {
    const { leadership, clock } = this.#state;
    const lastChoices = (service: string): ServicePlan['choices'] =>
      this.#plans.get(service)?.choices ?? storedChoices(this.#state, service);
    const lastMemos = (service: string): ServicePlan['memos'] | undefined => this.#plans.get(service)?.memos;
    const round = { snapshot: this.#state, services, leads: leadership.leads, lastChoices, lastMemos };
    return schedule(round, clock.monotonic());
  }

  /** Has a goal choose its builds again in the next plan. Returns whether the service has one. */
  #chooseAgain(service: string, onlyAt?: string): boolean {
    const choices = this.#plans.get(service)?.choices;
    for (const [site, choice] of choices ?? []) if ((onlyAt ?? site) === site) choice.target = undefined;
    return choices !== undefined;
  }

  /** A goal that changes its builds between two decisions makes one of its own, so that the history says why. */
  #decideOnNewBuilds(service: string, site: string, { shares, target, entry }: SiteChoice): void {
    const { targets, leadership, clock } = this.#state;
    const isNew = !isDeepStrictEqual(shares, this.#plans.get(service)?.choices?.get(site)?.shares);
    if (!isNew || !entry || !target?.count || !leadership.leads) return;
    if (this.#decisions.waiting.some((each) => each.service === service && each.site === site)) return;
    const { count, core } = targets.at(entry.service, site);
    const unchanged = { demand: null, forecast: null, before: count, after: count, core, reason: '' };
    void this.#decisions.add({ service, site, time: clock.now(), ...unchanged });
  }

  #keep(plan: ServicePlan): void {
    const { service, choices, awaitsRoom, retryAt } = plan;
    const { catalogue, clock, instances } = this.#state;
    const entry = catalogue.services.get(service);
    this.#dns.publisher.planned(plan);
    for (const [site, choice] of choices ?? []) this.#decideOnNewBuilds(service, site, choice);
    setOrDelete(this.#plans, service, entry && { ...plan, operations: [] });

    if (entry || instances.ofService(service).length === 0) setOrDelete(this.#definitions, service, entry?.service);
    if (awaitsRoom) this.#awaitingRoom.add(service);
    else this.#awaitingRoom.delete(service);
    this.#retries.get(service)?.();
    const retry =
      retryAt === undefined
        ? undefined
        : clock.after(Math.max(retryAt - clock.monotonic(), 0), () => this.plan(service));
    setOrDelete(this.#retries, service, retry);
  }

  /**
   * Stores the plan's operations as commands, and returns their instances. `changedAt` has, by topic, the time of the
   * decision that changed the count for this round.
   */
  #order({ service, operations }: ServicePlan, changedAt: ReadonlyMap<string, number>): Instance[] {
    const { leadership, instances, ids, clock } = this.#state;
    const { epoch } = leadership;
    if (epoch === undefined) return [];
    const definition = this.#definitions.get(service);
    const usual = definition && stopsFirst(definition) ? 'stopFirstDrainTimeout' : 'drainTimeout';
    const { drainTimeout = SERVICE_DEFAULTS[usual], stopTimeout } = definition ?? {};
    return operations.map((operation) => {
      const instance =
        operation.goal === 'gone'
          ? operation.instance
          : (operation.instance ?? instanceOf(operation.spec, operation.host, `${service}-${ids.hex(5)}`, clock.now()));
      const common = { version: instance.version + 1, epoch, ttl: this.#dns.nameServers.ttl };
      const topic = topicOf({ service, site: siteOfOperation(operation) });
      const why = { cause: operation.cause, decision: operation.isForCount ? changedAt.get(topic) : undefined };
      if (operation.goal === 'gone')
        instances.order(instance, { goal: 'gone', drainTimeout, stopTimeout, ...common }, why);
      else if (operation.goal === 'warm')
        instances.order(instance, { goal: 'warm', spec: operation.spec, drainTimeout, ...common }, why);
      else instances.order(instance, { goal: 'ready', spec: operation.spec, ...common }, why);
      return instance;
    });
  }
}

/** A goal's choices after a restart, from the stored decisions, so that the warm pool keeps its build. */
function storedChoices({ catalogue, targets }: State, service: string): ServicePlan['choices'] {
  const entry = catalogue.services.get(service);
  if (!entry || !inForce(entry).service.goal) return undefined;
  const choiceAt = (site: string): SiteChoice => ({
    state: { replacements: 0, favourite: targets.lastDecision(service, site)?.builds?.at(-1)?.build },
  });
  return new Map(catalogue.sites.names.map((site) => [site, choiceAt(site)]));
}
