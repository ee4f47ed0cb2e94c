import type { NodeStatusFill } from 'node-red';

export interface Line {
  fill: NodeStatusFill;
  text: string;
  /** How many more topics the node handles. */
  others?: number;
}

const MOST_TOPICS = 10_000;

/** Makes one status of many topics' own, so that a service in trouble is not hidden by the next one that is well. */
export class StatusDigest {
  // Both are in order of time, oldest first.
  readonly #seenAt = new Map<string, number>();
  readonly #troubled = new Map<string, Line>();

  note(topic: string, line: Line, now: number): void {
    this.#forget(topic);
    this.#seenAt.set(topic, now);
    if (line.fill === 'red' || line.fill === 'yellow') this.#troubled.set(topic, line);
  }

  /** Speaks of the topics noted after `since`: the first that is in trouble, or else `latest`. */
  sum(latest: Line, since: number): Line {
    for (const [topic, seenAt] of this.#seenAt) {
      if (seenAt > since && this.#seenAt.size <= MOST_TOPICS) break;
      this.#forget(topic);
    }
    const [troubled] = this.#troubled.values();
    return { ...(troubled ?? latest), others: Math.max(this.#seenAt.size - 1, 0) };
  }

  #forget(topic: string): void {
    this.#seenAt.delete(topic);
    this.#troubled.delete(topic);
  }
}
