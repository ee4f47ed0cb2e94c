import { parseTopic } from '../../lib/model/events.ts';
import type { Cancel } from '../../lib/support/clock.ts';
import type { State } from '../state/index.ts';

const LONGEST_WAIT_MS = 10_000;

/** Notices when no forecast follows a sample, and picks the one optimizer node that should stand in. */
export class ForecastWatch {
  readonly #state: State;
  /** The IDs of the optimizer nodes that run. */
  readonly optimizers: Set<string> = new Set();
  readonly #optimizerByTopic = new Map<string, string>();
  #awaited = new Set<string>();
  #cancel: Cancel | undefined;

  constructor(state: State) {
    this.#state = state;
    state.events.on('term', () => this.#cancel?.());
    state.events.on('service', ({ name, entry }) => {
      for (const topic of entry ? [] : state.catalogue.sites.topicsOf(name)) {
        this.#awaited.delete(topic);
        this.#optimizerByTopic.delete(topic);
      }
    });
  }

  /** Waits a third of the interval, which leaves the rest of it for instances to start. */
  expect(topics: string[], interval: number): void {
    this.#cancel?.();
    this.#awaited = new Set(topics);
    this.#cancel = this.#state.clock.after(Math.min((interval * 1000) / 3, LONGEST_WAIT_MS), () => this.#giveUp());
  }

  arrived(topic: string, optimizer: string): void {
    this.#awaited.delete(topic);
    this.#optimizerByTopic.set(topic, optimizer);
  }

  /** The flow has set the topic's target some other way, so no stand-in is needed. */
  settled(topic: string): void {
    this.#awaited.delete(topic);
  }

  /** The node that answers for the topic when no message does: the one that last did, or else the first. */
  optimizerFor(topic: string): string | undefined {
    const usual = this.#optimizerByTopic.get(topic);
    return usual !== undefined && this.optimizers.has(usual) ? usual : this.optimizers.values().next().value;
  }

  #giveUp(): void {
    for (const topic of [...this.#awaited]) {
      const optimizer = this.optimizerFor(topic);
      if (optimizer !== undefined && this.#state.leadership.leads)
        this.#state.events.announce({ type: 'overdue', ...parseTopic(topic), optimizer });
    }
  }
}
