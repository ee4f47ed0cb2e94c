import type { Client } from '../../lib/client/client.ts';
import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import { nameServerListSchema } from '../../lib/model/name-servers.ts';
import { type Clock, pause } from '../../lib/support/clock.ts';
import { readMessage } from './wire.ts';

export const RETRY_MS = 250;
const PROBE_LIMIT_MS = 3000;
const STALLED = Symbol('stalled');

/** One exchange with an orchestrator. The signal aborts it if a better one is found meanwhile. */
export interface Attempt {
  client: Client;
  signal: AbortSignal;
}

export function onlyStandby(url: string): EdgetideError {
  return new EdgetideError('unavailable', `The orchestrator at ${url} is a standby.`, 'Give a --url for each one.');
}

/** Chooses the orchestrator to follow: the one that leads, or while none does, one that is stalled. */
export class LeaderFinder {
  readonly #clients: readonly Client[];
  readonly #onNone: (errors: unknown[]) => void;
  readonly #clock: Clock;
  #epoch: number;
  #current: Client | undefined;
  #attempt = new AbortController();
  #searching: AbortController | undefined;
  #onChosen: (() => void) | undefined;
  #isClosed = false;

  /** `onNone` is called repeatedly while no orchestrator can be followed, with the reason for each. */
  constructor(clients: readonly Client[], epoch: number, onNone: (errors: unknown[]) => void, clock: Clock) {
    this.#clock = clock;
    this.#clients = clients;
    this.#epoch = epoch;
    this.#onNone = onNone;
  }

  /** The epoch of the last leader that was followed. */
  get epoch(): number {
    return this.#epoch;
  }

  get current(): Client | undefined {
    return this.#current;
  }

  /** Waits until there is an orchestrator to follow. Resolves to undefined once closed. */
  async next(): Promise<Attempt | undefined> {
    if (!this.#current && !this.#isClosed) {
      this.search();
      await new Promise<void>((chosen) => {
        this.#onChosen = chosen;
      });
    }
    this.#attempt = new AbortController();
    return this.#current && !this.#isClosed ? { client: this.#current, signal: this.#attempt.signal } : undefined;
  }

  /** Call this with each answer of the followed orchestrator. Throws if a later leader is known. */
  confirm(client: Client, epoch: number | undefined): void {
    // A stalled orchestrator may be the only one that is cut off from etcd, so another may lead.
    if (epoch === undefined) return void this.search();
    this.#checkEpoch(client, epoch);
    this.#epoch = epoch;
    this.#endSearch();
  }

  failed(client: Client): void {
    if (this.#current === client) this.#current = undefined;
  }

  /**
   * Looks for a leader until one is found. Each orchestrator is polled separately, so one that hangs delays no other.
   */
  search(): void {
    if (this.#searching || this.#isClosed) return;
    const search = new AbortController();
    const results = new Map<Client, unknown>();
    this.#searching = search;
    for (const client of this.#clients) void this.#watch(client, results, search.signal);
  }

  close(): void {
    this.#isClosed = true;
    this.#endSearch();
    this.#attempt.abort();
    this.#onChosen?.();
  }

  async #watch(client: Client, results: Map<Client, unknown>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const result = await this.#probe(client, signal).catch((error: unknown) => error);
      if (signal.aborted) return;
      results.set(client, result);
      if (result === client) this.#choose(client);
      else if (!this.#current && results.size === this.#clients.length) this.#settleForStalled(results);
      await pause(RETRY_MS, signal, this.#clock);
    }
  }

  /** Resolves to the client itself if it leads. */
  async #probe(client: Client, signal: AbortSignal): Promise<Client | typeof STALLED> {
    const answer = await client.nameServers({ limitMs: PROBE_LIMIT_MS, signal });
    const { role, epoch, lastEpoch = 0 } = readMessage(nameServerListSchema, answer, 'The orchestrator');
    if (role === 'stalled') {
      this.#checkEpoch(client, lastEpoch, 'is stalled');
      return STALLED;
    }
    if (epoch === undefined) throw onlyStandby(client.url);
    this.#checkEpoch(client, epoch);
    return client;
  }

  #settleForStalled(results: Map<Client, unknown>): void {
    const stalled = this.#clients.find((client) => results.get(client) === STALLED);
    const errors = [...results.values()].filter((result) => result instanceof Error);
    if (stalled) this.#choose(stalled);
    else if (errors.length === results.size) this.#onNone(errors);
  }

  #choose(client: Client): void {
    if (client === this.#current) return;
    this.#current = client;
    this.#attempt.abort();
    this.#onChosen?.();
  }

  /** Epoch 0 is that of an orchestrator without etcd, which no other can have replaced. */
  #checkEpoch({ url }: Client, epoch: number, state = 'leads'): void {
    if (epoch === 0 || epoch >= this.#epoch) return;
    const problem = `The orchestrator at ${url} ${state} in epoch ${epoch}, and this name server has followed epoch ${this.#epoch}.`;
    const remedy = 'Start the later one. If the fleet was set up anew, empty the name server’s data directory.';
    refuseConflict(problem, remedy);
  }

  #endSearch(): void {
    this.#searching?.abort();
    this.#searching = undefined;
  }
}
