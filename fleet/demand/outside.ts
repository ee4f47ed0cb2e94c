import { refuseConflict } from '../../lib/model/errors.ts';
import { SharedResources } from '../../lib/support/shared-resources.ts';

export interface OutsideFigure {
  value: number;
  /** If false, the value is a level, such as a queue's length, or is already per interval. */
  perSecond: boolean;
  /** Monotonic milliseconds. */
  expires: number;
}

/** The services whose demand a flow reports, in place of their lookups and connections. Figures outlive a redeploy. */
export class OutsideDemand extends SharedResources<{ close(): Promise<void> }> {
  readonly #figures = new Map<string, OutsideFigure | undefined>();
  readonly #learns: (service: string) => boolean;

  /** A service that `learns` takes no figures, since only a capacity says how many instances a figure needs. */
  constructor(learns: (service: string) => boolean) {
    super();
    this.#learns = learns;
  }

  claim(holder: string, service: string): void {
    if (this.holders(service).some((other) => other !== holder)) {
      const problem = `Another node already reports the demand of ${service}.`;
      refuseConflict(problem, 'Delete one of the two, or give it another service.');
    }
    this.take(service, holder, () => {
      this.#figures.set(service, undefined);
      return { close: async () => void this.#figures.delete(service) };
    });
  }

  has(service: string): boolean {
    return this.#figures.has(service) && !this.#learns(service);
  }

  report(service: string, figure: OutsideFigure): void {
    if (this.#learns(service)) {
      const remedy = 'Apply it with a `capacity` in the figure’s unit. Until then it follows its own load.';
      refuseConflict(`Outside demand needs a capacity, and ${service} has none.`, remedy);
    }
    if (this.has(service)) this.#figures.set(service, figure);
  }

  /** Returns the demand in `interval` seconds, or null if the figure has expired, since no data is not zero. */
  demand(service: string, interval: number, now: number): number | null {
    const figure = this.#figures.get(service);
    if (!figure || now > figure.expires) return null;
    return figure.perSecond ? figure.value * interval : figure.value;
  }
}
