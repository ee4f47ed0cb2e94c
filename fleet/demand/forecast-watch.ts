import { type FleetEvent, parseTopic } from '../../lib/model/events.ts';

const LONGEST_WAIT_MS = 10_000;

/** Notices when no forecast follows a sample, and picks the one optimizer node that should stand in. */
export class ForecastWatch {
  readonly #emit: (event: FleetEvent) => void;
  readonly #optimizers = new Set<string>();
  readonly #optimizerByTopic = new Map<string, string>();
  #awaited = new Set<string>();
  #timer: NodeJS.Timeout | undefined;

  constructor(emit: (event: FleetEvent) => void) {
    this.#emit = emit;
  }

  /** Returns the function that detaches it. */
  attach(optimizer: string): () => void {
    this.#optimizers.add(optimizer);
    return () => this.#optimizers.delete(optimizer);
  }

  /** Waits a third of the interval, which leaves the rest of it for instances to start. */
  expect(topics: string[], interval: number): void {
    this.close();
    this.#awaited = new Set(topics);
    this.#timer = setTimeout(() => this.#giveUp(), Math.min((interval * 1000) / 3, LONGEST_WAIT_MS));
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
    return usual !== undefined && this.#optimizers.has(usual) ? usual : this.#optimizers.values().next().value;
  }

  close(): void {
    clearTimeout(this.#timer);
  }

  #giveUp(): void {
    for (const topic of [...this.#awaited]) {
      const optimizer = this.optimizerFor(topic);
      if (optimizer !== undefined) this.#emit({ type: 'overdue', ...parseTopic(topic), optimizer });
    }
  }
}
