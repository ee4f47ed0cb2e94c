import type { Decision } from '../../lib/model/decision.ts';
import { topicOf } from '../../lib/model/events.ts';
import { onceATurn } from '../../lib/support/clock.ts';
import type { State } from '../state/index.ts';

interface Pending {
  decision: Decision;
  resolve(decision: Decision): void;
}

/** Decisions on their way into history. Each waits for the round that explains it, and is then announced and stored. */
export class DecisionQueue {
  readonly #state: State;
  readonly #waiting: Pending[] = [];
  readonly #unstored: Pending[] = [];
  /** A turn after the round, so that a thousand rows hold up no command. */
  readonly #storeSoon: () => void;

  constructor(state: State) {
    this.#state = state;
    this.#storeSoon = onceATurn(() => this.store(), state.clock);
  }

  get waiting(): Decision[] {
    return this.#waiting.map(({ decision }) => decision);
  }

  /** Resolves to the decision as it was stored. */
  add(decision: Decision): Promise<Decision> {
    return new Promise((resolve) => this.#waiting.push({ decision, resolve }));
  }

  /** Of several decisions for one topic, only the last is explained, since the plan is for its target. */
  announce(explain: (decision: Decision) => Decision): void {
    const lastOf = new Map(this.waiting.map((decision) => [topicOf(decision), decision]));
    for (const { decision: asked, resolve } of this.#waiting.splice(0)) {
      const decision = lastOf.get(topicOf(asked)) === asked ? explain(asked) : asked;
      this.#unstored.push({ decision, resolve });
      this.#storeSoon();
      this.#state.events.announce({ type: 'decision', ...decision });
    }
  }

  store(): void {
    const { store } = this.#state;
    for (const { decision, resolve } of this.#unstored.splice(0)) {
      store.record(() => store.history.addDecision(decision));
      resolve(decision);
    }
  }
}
