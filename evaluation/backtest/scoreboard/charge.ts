import { EdgetideError } from '../../../lib/model/errors.ts';
import { quote } from '../../../lib/model/validate.ts';

export interface Entrant {
  id: string;
  name: string;
}

export function namesOf(entrants: Entrant[]): string {
  return [...new Set(entrants.map(({ name }) => quote(name)))].join(', ') || 'none so far';
}

/** Tracks which predictor is in charge of a topic, and whether its forecasts still come. */
export class Charge {
  /** The predictor's name or node ID. If there is none, no forecast is passed on. */
  #holder: string | undefined;
  #newest = Number.NEGATIVE_INFINITY;
  /** Intervals that have begun since the holder's last forecast. */
  #unanswered = 0;
  #isOverdue = false;

  constructor(holder: string | undefined) {
    this.#holder = holder;
  }

  get holder(): string | undefined {
    return this.#holder;
  }

  handTo(holder: string | undefined): void {
    this.#holder = holder;
    this.#unanswered = 0;
    this.#isOverdue = false;
  }

  isHeldBy({ id, name }: Entrant): boolean {
    return this.#holder === name || this.#holder === id;
  }

  /** Notes that a forecast came, and returns whether it is to be passed on. */
  admits(entrant: Entrant, time: number | undefined): boolean {
    if (time !== undefined && time > this.#newest) {
      this.#newest = time;
      this.#unanswered++;
    }
    if (!this.isHeldBy(entrant)) return false;
    this.#unanswered = 0;
    this.#isOverdue = false;
    return true;
  }

  /** Notes that the optimizer has given up waiting for a forecast. */
  overdue(): void {
    this.#isOverdue = true;
  }

  trouble(topic: string, entrants: Entrant[]): EdgetideError | undefined {
    if (this.#holder === undefined || (this.#unanswered < 2 && !this.#isOverdue)) return undefined;
    const holder = quote(this.#holder);
    if (entrants.some((entrant) => this.isHeldBy(entrant))) {
      const remedy = 'No forecast is passed on until it answers. Check it, or put another in charge.';
      return new EdgetideError('unavailable', `${holder} is in charge of ${topic}, but silent.`, remedy);
    }
    const remedy = `No forecast is passed on. Check its wire, or name one that has been heard: ${namesOf(entrants)}.`;
    return new EdgetideError('not-found', `${holder} is in charge, but unknown.`, remedy);
  }
}
