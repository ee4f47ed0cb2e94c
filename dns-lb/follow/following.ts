import { setTimeout as sleep } from 'node:timers/promises';
import type { Client } from '../../lib/client/client.ts';
import type { Follower } from '../../lib/model/name-servers.ts';
import type { DnsPatch, DnsTable } from '../table.ts';
import { TableCopy } from './copy.ts';
import { LookupRelay } from './lookup-relay.ts';
import { RETRY_MS, Sources, type Turn } from './sources.ts';
import {
  FEED_FORMAT,
  type LookupsReport,
  MOST_COUNTED,
  POLL_MS,
  type RoundTally,
  readMessage,
  type SyncAnswer,
  type SyncRequest,
  syncAnswerSchema,
} from './wire.ts';

const OVERDUE_MS = POLL_MS + 500;
const LIMIT_MS = { poll: POLL_MS + 4000, wholeTable: 15_000, report: 2000 } as const;

export interface News extends Pick<SyncAnswer, 'zones' | 'others' | 'epoch'> {
  url: string;
  /** Of the table that is to be served. */
  patches: DnsPatch[];
  /** The orchestrator's table would blank a name, and is not taken yet. */
  withheld: boolean;
}

/** The listeners that follow: those of `edgetide dns`, or a standby's. */
export interface Outpost {
  /** Differs for each process. */
  readonly run: string;
  describe(): Follower;
  /** Once this is done, the very next query is answered accordingly. */
  apply(news: News): void | Promise<void>;
  /** Since the last call. Not `whole` if a lookup may have gone uncounted. */
  takeCounts(): { counts: Iterable<[string, number]>; whole: boolean };
  takeRecent(): Iterable<[string, number]>;
  /** Called after each try that found nobody to follow. */
  troubled(errors: unknown[]): void;
}

/** Keeps an outpost in step with whichever orchestrator leads, and reports its lookups there. */
export class Following {
  readonly #clients: readonly Client[];
  readonly #outpost: Outpost;
  readonly #copy: TableCopy;
  readonly #relay: LookupRelay;
  readonly #sources: Sources;
  #have: SyncRequest['have'];
  #tally: RoundTally | undefined;
  #countsFromRoundStart = false;
  #isClosed = false;

  /** It takes the clients over, and closes them. */
  constructor(clients: readonly Client[], outpost: Outpost, earlier?: { epoch: number; table: DnsTable }) {
    this.#clients = clients;
    this.#outpost = outpost;
    this.#copy = new TableCopy(earlier?.table);
    this.#sources = new Sources(clients, earlier?.epoch ?? 0, (errors) => outpost.troubled(errors));
    for (const client of clients) client.keepConnections();
    this.#relay = new LookupRelay(
      () => outpost.takeRecent(),
      (lookups) => this.#tell('lookups', { ...this.#identity(), ...lookups }),
    );
    void this.#follow();
  }

  /** The highest that it has followed. */
  get epoch(): number {
    return this.#sources.epoch;
  }

  /** Whether its last exchange with an orchestrator went well. */
  get isInStep(): boolean {
    return this.#have !== undefined;
  }

  /** The one that is to be served. */
  table(): DnsTable {
    return this.#copy.whole();
  }

  held(name: string): void {
    this.#relay.held(name);
  }

  /** `stopAnswering` is for an outpost that ends: after it, the orchestrator gets the last counts and a goodbye. */
  async close(stopAnswering?: () => Promise<void>): Promise<void> {
    this.#isClosed = true;
    this.#relay.close();
    this.#sources.close();
    if (stopAnswering) {
      const request = this.#request();
      await stopAnswering();
      const { counts } = this.#takeCounts();
      await this.#tell('sync', { ...request, goodbye: counts })?.catch(() => undefined);
    }
    for (const client of this.#clients) client.close();
  }

  async #follow(): Promise<void> {
    while (!this.#isClosed) {
      const turn = await this.#sources.next();
      if (!turn) return;
      // A frozen leader says nothing, so its successor is looked for meanwhile.
      const overdue = setTimeout(() => this.#sources.doubt(), OVERDUE_MS);
      try {
        await this.#sync(turn);
      } catch (error) {
        // Half an answer may have been taken, and whoever is found next may be another process.
        this.#have = undefined;
        // It would not be taken now, and may be what was refused, for its size.
        this.#tally = undefined;
        if (turn.signal.aborted) continue;
        this.#outpost.troubled([error]);
        await sleep(RETRY_MS);
        this.#sources.failed(turn.client);
      } finally {
        clearTimeout(overdue);
      }
    }
  }

  async #sync({ client, signal }: Turn): Promise<void> {
    const limitMs = this.#have ? LIMIT_MS.poll : LIMIT_MS.wholeTable;
    const reply = await client.asNameServer('sync', this.#request(), { limitMs, signal });
    signal.throwIfAborted();
    const answer = readMessage(syncAnswerSchema, reply, 'The orchestrator');
    const { epoch, feed, position, round, zones, others } = answer;
    this.#sources.heard(client, epoch);
    this.#tally = this.#tallyFor(answer);
    const patches = this.#copy.take(answer);
    await this.#outpost.apply({ url: client.url, epoch, zones, others, patches, withheld: this.#copy.isWithheld });
    this.#have = { feed, position, round };
  }

  /** The orchestrator says when an interval has ended, so no clock is compared with another. */
  #tallyFor({ feed, round }: SyncAnswer): RoundTally | undefined {
    const last = this.#have?.feed === feed ? this.#have.round : undefined;
    if (round === last) return undefined;
    const { counts, whole } = this.#takeCounts();
    const wasFromStart = this.#countsFromRoundStart;
    this.#countsFromRoundStart = last === round - 1;
    // Otherwise they are of no interval in particular.
    return last === round - 1 ? { round, counts, whole: whole && wasFromStart } : undefined;
  }

  #takeCounts(): Omit<RoundTally, 'round'> {
    const taken = this.#outpost.takeCounts();
    const counts = [...taken.counts];
    return { counts: counts.slice(0, MOST_COUNTED), whole: taken.whole && counts.length <= MOST_COUNTED };
  }

  #tell(call: 'sync' | 'lookups', message: SyncRequest | LookupsReport): Promise<unknown> | undefined {
    return this.#sources.current?.asNameServer(call, message, { limitMs: LIMIT_MS.report });
  }

  #identity(): Pick<SyncRequest, 'format' | 'run' | 'name' | 'kind'> {
    const { name, kind } = this.#outpost.describe();
    return { format: FEED_FORMAT, run: this.#outpost.run, name, kind };
  }

  #request(): SyncRequest {
    const { listeners } = this.#outpost.describe();
    return { ...this.#identity(), listeners, have: this.#have, withheld: this.#copy.isWithheld, tally: this.#tally };
  }
}
