import type { Client } from '../../lib/client/client.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { nameServerListSchema } from '../../lib/model/name-servers.ts';
import { pause } from '../../lib/support/clock.ts';
import { readMessage } from './wire.ts';

export const RETRY_MS = 250;
const PROBE_LIMIT_MS = 3000;
const STALLED = Symbol('stalled');

/** One exchange with the source. The signal ends it if a better source is found meanwhile. */
export interface Turn {
  client: Client;
  signal: AbortSignal;
}

export function onlyStandby(url: string): EdgetideError {
  return new EdgetideError('unavailable', `The orchestrator at ${url} is a standby.`, 'Give a --url for each one.');
}

/** Chooses the orchestrator to follow: the one that leads, or while none does, one that is stalled. */
export class Sources {
  readonly #clients: readonly Client[];
  readonly #onNone: (errors: unknown[]) => void;
  #epoch: number;
  #current: Client | undefined;
  #turn = new AbortController();
  #search: AbortController | undefined;
  #onChosen: (() => void) | undefined;
  #isClosed = false;

  /** `onNone` is called for as long as none can be followed, with the reason for each. */
  constructor(clients: readonly Client[], epoch: number, onNone: (errors: unknown[]) => void) {
    this.#clients = clients;
    this.#epoch = epoch;
    this.#onNone = onNone;
  }

  /** That of the last leader followed. */
  get epoch(): number {
    return this.#epoch;
  }

  get current(): Client | undefined {
    return this.#current;
  }

  /** Waits until there is a source. Undefined once closed. */
  async next(): Promise<Turn | undefined> {
    if (!this.#current && !this.#isClosed) {
      this.doubt();
      await new Promise<void>((chosen) => {
        this.#onChosen = chosen;
      });
    }
    this.#turn = new AbortController();
    return this.#current && !this.#isClosed ? { client: this.#current, signal: this.#turn.signal } : undefined;
  }

  /** For each answer of the source. Throws if it has been deposed. */
  heard(client: Client, epoch: number | undefined): void {
    // One that is stalled may be the only one cut off from etcd.
    if (epoch === undefined) return void this.doubt();
    this.#checkEpoch(client, epoch);
    this.#epoch = epoch;
    this.#endSearch();
  }

  failed(client: Client): void {
    if (this.#current === client) this.#current = undefined;
  }

  /** Looks for a leader until one is found. Each is asked at its own pace, so one that hangs delays no other. */
  doubt(): void {
    if (this.#search || this.#isClosed) return;
    const search = new AbortController();
    const findings = new Map<Client, unknown>();
    this.#search = search;
    for (const client of this.#clients) void this.#watch(client, findings, search.signal);
  }

  close(): void {
    this.#isClosed = true;
    this.#endSearch();
    this.#turn.abort();
    this.#onChosen?.();
  }

  async #watch(client: Client, findings: Map<Client, unknown>, signal: AbortSignal): Promise<void> {
    while (!signal.aborted) {
      const finding = await this.#probe(client, signal).catch((error: unknown) => error);
      if (signal.aborted) return;
      findings.set(client, finding);
      if (finding === client) this.#choose(client);
      else if (!this.#current && findings.size === this.#clients.length) this.#makeDo(findings);
      await pause(RETRY_MS, signal);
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

  #makeDo(findings: Map<Client, unknown>): void {
    const stalled = this.#clients.find((client) => findings.get(client) === STALLED);
    const errors = [...findings.values()].filter((finding) => finding instanceof Error);
    if (stalled) this.#choose(stalled);
    else if (errors.length === findings.size) this.#onNone(errors);
  }

  #choose(client: Client): void {
    if (client === this.#current) return;
    this.#current = client;
    this.#turn.abort();
    this.#onChosen?.();
  }

  /** Epoch 0 is that of an orchestrator without etcd, which nobody can have deposed. */
  #checkEpoch({ url }: Client, epoch: number, standing = 'leads'): void {
    if (epoch === 0 || epoch >= this.#epoch) return;
    const problem = `The orchestrator at ${url} ${standing} in epoch ${epoch}, and this name server has followed epoch ${this.#epoch}.`;
    throw new EdgetideError(
      'conflict',
      problem,
      'Start the later one. If the fleet was set up anew, empty the name server’s data directory.',
    );
  }

  #endSearch(): void {
    this.#search?.abort();
    this.#search = undefined;
  }
}
