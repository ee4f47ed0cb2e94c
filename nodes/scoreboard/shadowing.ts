import { Charge, type Entrant, namesOf } from '../../evaluation/backtest/scoreboard/charge.ts';
import { MOST_PREDICTORS } from '../../evaluation/backtest/scoreboard.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import { topicMap } from '../common/topic.ts';

/** A predictor under the name that its node gives it. `subflow` is the ID of the subflow node that it is in. */
export type Applicant = Entrant & { subflow?: string };
type Entered = Applicant & { given: string };

/** The predictors that have been heard, and the handovers. It goes on through a deploy. */
export interface Roster {
  /** The predictor that the form puts in charge. */
  readonly configured: string | undefined;
  /** The predictor in charge of topics that have no charge yet. */
  holder: string | undefined;
  readonly entrants: Map<string, Entered>;
  readonly charges: Map<string, Charge>;
}

export function startRoster(configured: string | undefined): Roster {
  return { configured, holder: configured, entrants: new Map(), charges: topicMap() };
}

/** Knows the predictors by name, and which of them is in charge of each live topic. */
export class Shadowing {
  readonly #roster: Roster;
  readonly #entrants: Roster['entrants'];
  readonly #charges: Roster['charges'];
  readonly #report: (error: EdgetideError) => void;
  readonly #troubles = topicMap<EdgetideError>();

  constructor(roster: Roster, report: (error: EdgetideError) => void) {
    this.#roster = roster;
    this.#entrants = roster.entrants;
    this.#charges = roster.charges;
    this.#report = report;
  }

  get trouble(): EdgetideError | undefined {
    return this.#troubles.values().next().value;
  }

  /** Returns the sender under a name that no other predictor has. */
  enter({ id, name: given, subflow }: Applicant): Entrant {
    const known = this.#entrants.get(id);
    if (known?.given === given) return known;
    if (known) this.#leave(known);
    // A subflow's errors are entered under the subflow's own ID, and its forecasts under that of a node inside it.
    const namesake = [...this.#entrants.values()].find(
      (other) => other.name === given && other.id !== subflow && other.subflow !== id,
    );
    const entrant = { id, given, subflow, name: namesake ? `${given} (${id})` : given };
    if (this.#entrants.size >= 4 * MOST_PREDICTORS) this.#entrants.clear();
    this.#entrants.set(id, entrant);
    if (namesake && given === this.#roster.holder) {
      const remedy = `Only the first one heard, ${namesake.id}, is in charge. Give each its own name.`;
      this.#report(new EdgetideError('conflict', `Two predictors are called ${quote(given)}.`, remedy));
    }
    return entrant;
  }

  /** Drops the predictors that a deploy has deleted or renamed, and the copies that may now take their names. */
  keepOnly(isStillCalled: (id: string, name: string) => boolean): void {
    for (const entrant of this.#entrants.values()) {
      const { id, given } = entrant;
      const isNameTaken = [...this.#entrants.values()].some(({ name }) => name === given);
      if (!isNameTaken || !isStillCalled(id, given)) this.#leave(entrant);
    }
  }

  inChargeOf(topic: string): string | undefined {
    return this.#charges.get(topic)?.holder ?? this.#roster.holder;
  }

  /**
   * Puts a predictor in charge of one topic, or of all. A mistyped name would cut off every forecast, so it is refused.
   */
  handTo(holder: unknown, topic: string | undefined): void {
    const entrants = [...this.#entrants.values()];
    const isKnown = entrants.length === 0 || entrants.some(({ id, name }) => holder === id || holder === name);
    if (typeof holder !== 'string' || holder === '' || !isKnown) {
      const remedy = `Nothing has changed. Send the name of one in msg.inCharge; heard: ${namesOf(entrants)}.`;
      throw new EdgetideError('not-found', `No predictor is called ${quote(holder)}.`, remedy);
    }
    if (topic === undefined) this.#roster.holder = holder;
    for (const each of topic === undefined ? [...this.#charges.keys()] : [topic]) {
      this.#chargeOf(each).handTo(holder);
      this.#troubles.delete(each);
    }
  }

  admits(topic: string, entrant: Entrant, time: number | undefined): boolean {
    const admitted = this.#chargeOf(topic).admits(entrant, time);
    this.#review(topic);
    return admitted;
  }

  /** Notes an overdue forecast, unless only other topics pass through this scoreboard. */
  overdue(topic: string): void {
    if (this.#charges.size > 0 && !this.#charges.has(topic)) return;
    this.#chargeOf(topic).overdue();
    this.#review(topic);
  }

  forget(topic: string): void {
    this.#charges.delete(topic);
    this.#troubles.delete(topic);
  }

  /** A handover ends when its predictor is deleted or renamed, or it would cut off every forecast. */
  #leave(entrant: Entrant): void {
    const roster = this.#roster;
    this.#entrants.delete(entrant.id);
    if ([...this.#entrants.values()].some(({ name }) => name === entrant.name)) return;
    if (roster.holder === entrant.name || roster.holder === entrant.id) roster.holder = roster.configured;
    for (const charge of this.#charges.values()) if (charge.isHeldBy(entrant)) charge.handTo(roster.holder);
  }

  #chargeOf(topic: string): Charge {
    const charge = this.#charges.get(topic) ?? new Charge(this.#roster.holder);
    this.#charges.set(topic, charge);
    return charge;
  }

  /** Reports a problem once when it begins, and not at every interval. */
  #review(topic: string): void {
    const trouble = this.#charges.get(topic)?.trouble(topic, [...this.#entrants.values()]);
    const isNew = !this.#troubles.has(topic);
    if (!trouble) this.#troubles.delete(topic);
    else this.#troubles.set(topic, trouble);
    if (trouble && isNew) this.#report(trouble);
  }
}
