import type { Problem } from '../../../lib/model/problem.ts';
import { SharedResources } from '../../../lib/support/shared-resources.ts';
import type { ServicePlan } from '../../scheduler/index.ts';
import type { Modules } from '../lower-modules.ts';
import { Channel, type Destination } from './channel.ts';
import { fleetFacts, serviceFacts, upkeepFacts } from './facts.ts';
import { type Finding, fleetFindings, serviceFindings, upkeepFindings } from './findings.ts';
import { ForecastFaults } from './forecast-faults.ts';
import { listed, type Tracking, track } from './track.ts';

const REVIEW_EVERY_MS = 1000;
const UPKEEP_EVERY_MS = 10_000;
const FAULT_KEPT_INTERVALS = 3;

/** The fleet's one list of problems. It is reviewed on a timer and as it is read, and never in a round. */
export class Problems {
  /** Says why Node-RED is not running the flows. */
  flowTrouble: () => string | undefined = () => undefined;
  /** By alert node. */
  readonly channels: SharedResources<Channel> = new SharedResources();
  readonly #modules: Modules;
  readonly #forecasts = new ForecastFaults();
  /** By service, the last plan that was carried out. */
  readonly #plans = new Map<string, ServicePlan>();
  #tracking: Tracking = new Map();
  #upkeep: { findings: Finding[]; at: number } = { findings: [], at: -Infinity };
  #announced = new Map<string, Problem>();

  constructor(modules: Modules) {
    const { clock, events, catalogue } = modules.state;
    this.#modules = modules;
    modules.control.reconciler.on('planned', (plan) => {
      if (catalogue.services.has(plan.service)) this.#plans.set(plan.service, plan);
    });
    events.on('service', ({ name, entry }) => entry || this.#plans.delete(name));
    clock.every(REVIEW_EVERY_MS, () => {
      try {
        const problems = this.#review(UPKEEP_EVERY_MS);
        this.#announce(problems);
        for (const channel of this.channels.all()) channel.review(problems);
      } catch (error) {
        events.fault(error);
      }
    });
  }

  /** The problems as they are now, the worst first. */
  list(): Problem[] {
    return this.#review(0);
  }

  /** Takes each forecast that an optimizer gets, with the reason if it cannot be used. */
  noteForecast(optimizer: string, topic: string, fault: string | undefined): void {
    this.#forecasts.note(optimizer, topic, fault, this.#modules.state.clock.monotonic());
  }

  alertTo(holder: string, destination: Destination): void {
    this.channels.take(holder, holder, () => new Channel(this.#modules.state, holder)).sendTo(destination);
  }

  #review(upkeepAgeMs: number): Problem[] {
    const modules = this.#modules;
    const { clock, catalogue, interval } = modules.state;
    const at = clock.monotonic();
    if (at - this.#upkeep.at >= upkeepAgeMs) this.#upkeep = { findings: [...upkeepFindings(upkeepFacts(modules))], at };
    const faults = this.#forecasts.byService(at - FAULT_KEPT_INTERVALS * interval * 1000);
    const findings = [...fleetFindings({ ...fleetFacts(modules), flowTrouble: this.flowTrouble() })];
    for (const [name, entry] of catalogue.services) {
      const facts = serviceFacts(modules, entry, this.#plans.get(name));
      facts.forecastFault = faults.get(name);
      findings.push(...serviceFindings(facts));
    }
    this.#tracking = track(this.#tracking, findings.concat(this.#upkeep.findings), clock.now(), at);
    return listed(this.#tracking);
  }

  #announce(problems: Problem[]): void {
    const { events } = this.#modules.state;
    const before = this.#announced;
    this.#announced = new Map(problems.map((problem) => [problem.id, problem]));
    for (const problem of before.values()) {
      if (!this.#announced.has(problem.id)) events.announce({ type: 'problem', change: 'ended', problem });
    }
    for (const problem of problems) {
      if (!before.has(problem.id)) events.announce({ type: 'problem', change: 'began', problem });
    }
  }
}
