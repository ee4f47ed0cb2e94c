import { DEFAULT_SITE, parseTopic, topicOf } from '../../lib/model/events.ts';
import { intervalEnd, intervalStart } from '../../lib/model/interval.ts';
import type { Range } from '../../lib/model/range.ts';
import { mergeResponses, type ResponseCounts } from '../../lib/model/response-figures.ts';
import type { Clock } from '../../lib/support/clock.ts';
import type { HostTable } from './host-table.ts';
import type { Store } from './store/store.ts';

interface Surroundings {
  readonly store: Store;
  readonly hosts: HostTable;
  readonly clock: Clock;
  /** In seconds. */
  readonly interval: number;
}

interface Tally extends Range {
  byTopic: Map<string, ResponseCounts>;
}

/**
 * Adds up the responses that hosts report, and stores them after each interval. Every orchestrator hears every host, so
 * a standby keeps its own record, and etcd carries none of it.
 */
export class ResponseLog {
  readonly #state: Surroundings;
  /** The intervals that have yet to be stored, by their start. */
  readonly #tallies = new Map<number, Tally>();

  constructor(state: Surroundings) {
    this.#state = state;
  }

  report(host: string, byService: Record<string, ResponseCounts> = {}): void {
    const { store, hosts } = this.#state;
    for (const [service, responses] of Object.entries(byService)) {
      if (!store.catalogue.services.has(service) || !responses.counts.some(Boolean)) continue;
      const { byTopic } = this.#current();
      const topic = topicOf({ service, site: hosts.get(host)?.site ?? DEFAULT_SITE });
      const earlier = byTopic.get(topic);
      byTopic.set(topic, earlier ? mergeResponses([earlier, responses]) : responses);
    }
  }

  close(): void {
    for (const tally of this.#tallies.values()) this.#store(tally);
  }

  #current(): Tally {
    const { clock, interval } = this.#state;
    const now = clock.now();
    const from = intervalStart(now, interval);
    const open = this.#tallies.get(from);
    if (open) return open;
    const tally = { from, to: intervalEnd(now, interval), byTopic: new Map() };
    this.#tallies.set(from, tally);
    // A quarter of an interval late, so that the writes do not delay the round of decisions.
    clock.after(tally.to - now + interval * 250, () => this.#store(tally));
    return tally;
  }

  #store(tally: Tally): void {
    const { store } = this.#state;
    if (!this.#tallies.delete(tally.from)) return;
    store.record(() => {
      for (const [topic, responses] of tally.byTopic) store.responses.add(parseTopic(topic), tally, responses);
    });
  }
}
