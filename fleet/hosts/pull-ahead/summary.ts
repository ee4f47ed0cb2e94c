import type { PullAheadStatus } from '../../../lib/model/pull-ahead.ts';
import type { Holding } from '../../state/index.ts';

// A reason can name a host's own port or path, so there could be one for each host.
const MOST_REASONS = 5;

/** Adds up how one service's image stands on each eligible host. */
export class Summary {
  readonly #counts = { hosts: 0, held: 0, pulling: 0, failed: 0 };
  readonly #hostsByReason = new Map<string, string[]>();

  add(host: string, holding: Holding | undefined): void {
    this.#counts.hosts++;
    if (!holding || holding.state === 'waiting') return;
    this.#counts[holding.state]++;
    if (holding.state !== 'failed') return;
    const reason = holding.reason ?? 'The agent gave no reason.';
    const hosts = this.#hostsByReason.get(reason) ?? [];
    hosts.push(host);
    this.#hostsByReason.set(reason, hosts);
  }

  /** Undefined if no host should hold an image of the service. */
  status(): PullAheadStatus | undefined {
    if (this.#counts.hosts === 0) return undefined;
    const failures = [...this.#hostsByReason].map(([reason, hosts]) => ({ reason, hosts: hosts.sort() }));
    failures.sort((a, b) => b.hosts.length - a.hosts.length);
    return { ...this.#counts, failures: failures.slice(0, MOST_REASONS) };
  }
}
