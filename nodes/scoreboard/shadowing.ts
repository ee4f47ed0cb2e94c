import { Charge, type Entrant } from '../../evaluation/backtest/scoreboard/charge.ts';
import { MOST_PREDICTORS } from '../../evaluation/backtest/scoreboard.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';
import { topicMap } from '../common/topic.ts';

/** Knows the predictors by name, and which of them is in charge of each live topic. */
export class Shadowing {
  readonly #report: (error: EdgetideError) => void;
  readonly #entrants = new Map<string, Entrant & { given: string }>();
  readonly #charges = topicMap<Charge>();
  readonly #troubles = topicMap<EdgetideError>();
  #holder: string | undefined;

  constructor(holder: string | undefined, report: (error: EdgetideError) => void) {
    this.#holder = holder;
    this.#report = report;
  }

  get trouble(): EdgetideError | undefined {
    return this.#troubles.values().next().value;
  }

  /** Returns the sender under a name that no other predictor has. */
  enter({ id, name: given }: Entrant, isRunning: (id: string) => boolean): Entrant {
    const known = this.#entrants.get(id);
    if (known?.given === given) return known;
    const namesake = [...this.#entrants.values()].find((other) => other.name === given && isRunning(other.id));
    const entrant = { id, given, name: namesake ? `${given} (${id})` : given };
    if (this.#entrants.size >= 4 * MOST_PREDICTORS) this.#entrants.clear();
    this.#entrants.set(id, entrant);
    if (namesake && given === this.#holder) {
      const remedy = `Only the first one heard, ${namesake.id}, is in charge. Give each its own name.`;
      this.#report(new EdgetideError('conflict', `Two predictors are called ${quote(given)}.`, remedy));
    }
    return entrant;
  }

  inChargeOf(topic: string): string | undefined {
    return this.#charges.get(topic)?.holder ?? this.#holder;
  }

  /**
   * Puts a predictor in charge of one topic, or of all. A mistyped name would cut off every forecast, so it is refused.
   */
  handTo(holder: unknown, topic: string | undefined): void {
    const entrants = [...this.#entrants.values()];
    const isKnown = entrants.length === 0 || entrants.some(({ id, name }) => holder === id || holder === name);
    if (typeof holder !== 'string' || holder === '' || !isKnown) {
      const heard = entrants.map(({ name }) => quote(name)).join(', ') || 'none so far';
      const remedy = `Nothing has changed. Send the name of one in msg.inCharge; heard: ${heard}.`;
      throw new EdgetideError('not-found', `No predictor is called ${quote(holder)}.`, remedy);
    }
    if (topic === undefined) this.#holder = holder;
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

  #chargeOf(topic: string): Charge {
    const charge = this.#charges.get(topic) ?? new Charge(this.#holder);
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
