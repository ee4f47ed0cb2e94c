import { isDeepStrictEqual } from 'node:util';
import { buildsToChoose } from '../../lib/model/capacity.ts';
import { type Decision, LONGEST_REASON, type Target } from '../../lib/model/decision.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import type { Instance } from '../../lib/model/instance.ts';
import type { BuildGoal } from '../../lib/model/strategy.ts';
import { type Choice, choose } from '../../lib/optimizer/choice/choose.ts';
import type { Fleet } from '../index.ts';
import { baseAt, optionFor } from '../scheduler/builds.ts';
import { estimatorFor } from '../scheduler/ranks.ts';
import type { Standing } from '../scheduler/service-state.ts';
import type { ServiceEntry } from '../state/catalogue.ts';
import { inForce } from '../state/revisions.ts';
import { specsOf } from '../state/specs.ts';

interface Made extends Choice {
  /** What it was made for. */
  entry: ServiceEntry;
  target: Target;
}

interface Notes {
  /** By site. */
  choices: Map<string, Made>;
  /** The sites whose choice still holds. */
  fresh: Set<string>;
  /** By release, in monotonic milliseconds. */
  failedAt: Map<string, number>;
}

const AVOIDED_FOR_MS = 600_000;

/**
 * Gives the target of a service with a goal its builds. It does so as the target is planned, so that every count gets
 * them, whether it came from a forecast, a pin, the service's limits or another site.
 */
export class Chooser {
  readonly #fleet: Fleet;
  readonly #announce: (decision: Decision) => void;
  readonly #notes = new Map<string, Notes>();
  /** While a decision is being taken, the choice for its site goes into it. */
  #deciding: Decision | undefined;

  constructor(fleet: Fleet, announce: (decision: Decision) => void) {
    this.#fleet = fleet;
    this.#announce = announce;
  }

  /** For a decision whose count is in force. Adds the builds to it, and the figures to its reason. */
  complete(decision: Decision): void {
    if (!this.#entry(decision.service)?.service.goal) return;
    this.#notes.get(decision.service)?.fresh.delete(decision.site);
    this.#deciding = decision;
    try {
      this.#fleet.planner.standings(decision.service);
    } finally {
      this.#deciding = undefined;
    }
  }

  withBuilds(name: string, standings: Standing[]): Standing[] {
    const entry = this.#entry(name);
    const goal = entry?.service.goal;
    if (!goal) this.#notes.delete(name);
    if (!goal || !this.#fleet.hosts.settled) return standings;
    const notes = this.#notes.get(name) ?? { choices: new Map(), fresh: new Set(), failedAt: new Map() };
    this.#notes.set(name, notes);
    return standings.map((standing) => {
      const site = standing.site ?? DEFAULT_SITE;
      const last = notes.choices.get(site);
      const target = { count: standing.target.count, core: standing.target.core };
      const holds = notes.fresh.has(site) && last?.entry === entry && isDeepStrictEqual(last.target, target);
      const made = holds ? last : { ...this.#choose(entry, goal, standing, standings, notes), entry, target };
      notes.choices.set(site, made);
      notes.fresh.add(site);
      if (made !== last) this.#report(site, made, last);
      return { ...standing, target: { ...target, builds: made.shares } };
    });
  }

  hostsChanged(): void {
    for (const { fresh } of this.#notes.values()) fresh.clear();
  }

  instanceFailed({ service, release, startup }: Instance): void {
    const notes = this.#notes.get(service);
    if (!startup) notes?.failedAt.set(release, performance.now());
    notes?.fresh.clear();
  }

  #entry(name: string): ServiceEntry | undefined {
    const stored = this.#fleet.store.catalogue.services.get(name);
    return stored && inForce(stored);
  }

  #choose(entry: ServiceEntry, goal: BuildGoal, standing: Standing, all: Standing[], notes: Notes): Choice {
    const { profiles, planner, targets } = this.#fleet;
    const { service } = entry;
    const site = standing.site ?? DEFAULT_SITE;
    const now = performance.now();
    for (const [release, time] of notes.failedAt) if (now - time > AVOIDED_FOR_MS) notes.failedAt.delete(release);
    const last = notes.choices.get(site);
    const base = baseAt(service, standing, all);
    const core = base?.host ? { host: base.host, count: base.count } : standing.target.core;
    const facts = {
      standing: { ...standing, target: { count: standing.target.count, core } },
      shares: last?.shares,
      estimator: estimatorFor(entry, goal, profiles),
      candidatesFor: (asked: Standing) => planner.candidatesAt(service.name, asked),
    };
    const options = specsOf(entry).map((spec) => ({
      ...optionFor(spec, facts),
      hasFailed: notes.failedAt.has(spec.release),
    }));
    // After a restart, the warm pool stays of the build that it was.
    const state = last?.state ?? {
      replacements: 0,
      favourite: targets.lastDecision(service.name, site)?.builds?.at(-1)?.build,
    };
    const { count } = standing.target;
    return choose(state, { goal, count, builds: buildsToChoose(service), options, base, core: core?.host, now });
  }

  #report(site: string, { entry, target, shares: builds, reason }: Made, last: Made | undefined): void {
    const { store, reconciler, targets } = this.#fleet;
    const service = entry.service.name;
    const hasChanged = !isDeepStrictEqual(builds, last?.shares);
    if (hasChanged) reconciler.schedule(service);
    if (this.#deciding?.service === service && this.#deciding.site === site) {
      const joined = `${this.#deciding.reason} ${reason}`.trim().slice(0, LONGEST_REASON);
      Object.assign(this.#deciding, { builds, reason: joined });
    } else if (hasChanged && target.count > 0 && this.#fleet.leadership.leads) {
      const { count, core } = targets.at(entry.service, site);
      const facts = { service, site, time: Date.now(), demand: null, forecast: null, before: count, after: count };
      const decision = { ...facts, core, builds, reason: reason.slice(0, LONGEST_REASON) };
      store.record(() => store.history.addDecision(decision));
      // Not from within a plan, since a listener may ask for another.
      queueMicrotask(() => this.#announce(decision));
    }
  }
}
