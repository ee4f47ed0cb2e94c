import type { Client } from '../../lib/client/client.ts';
import type { Follower } from '../../lib/model/name-servers.ts';
import { type Cancel, type Clock, pause, SYSTEM_CLOCK } from '../../lib/support/clock.ts';
import { AmendedTable, type DnsPatch, type DnsTable } from '../table.ts';
import { type Attempt, LeaderFinder, RETRY_MS } from './leader-finder.ts';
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
const REPORT_EVERY_MS = 100;
// Lookups that piled up for longer behind a slow report would pass for a burst.
const FRESH_MS = 1000;

export interface TableUpdate extends Pick<SyncAnswer, 'zones' | 'others' | 'epoch'> {
  url: string;
  /** The changes to the table that is to be served. */
  patches: DnsPatch[];
  /** The orchestrator's table would leave a name without records, so the earlier table is still served. */
  withheld: boolean;
}

/** The name servers that a follower keeps in step: that of `edgetide dns`, or a standby's. */
export interface SecondaryDns {
  /** Differs for each process. */
  readonly run: string;
  describe(): Follower;
  /** Once this resolves, the very next query is answered from the new table. */
  apply(news: TableUpdate): void | Promise<void>;
  /** Returns the lookups since the last call. `whole` is false if one may have gone uncounted. */
  takeCounts(): { counts: Iterable<[string, number]>; whole: boolean };
  takeRecent(): Iterable<[string, number]>;
  /** Called after each attempt that found no orchestrator to follow. */
  followFailed(errors: unknown[]): void;
}

/** Keeps secondary name servers in step with whichever orchestrator leads, and reports their lookups to it. */
export class Following {
  readonly #clients: readonly Client[];
  readonly #secondary: SecondaryDns;
  readonly #copy: TableCopy;
  readonly #clock: Clock;
  readonly #stopReports: Cancel;
  /** Names to wake, for the next report. */
  readonly #wanted = new Set<string>();
  readonly #finder: LeaderFinder;
  #have: SyncRequest['have'];
  #tally: RoundTally | undefined;
  #countsFromRoundStart = false;
  #reportedAt: number;
  #isReporting = false;
  #isClosed = false;

  /** Takes ownership of the clients, and closes them. */
  constructor(
    clients: readonly Client[],
    secondary: SecondaryDns,
    earlier?: { epoch: number; table: DnsTable },
    clock: Clock = SYSTEM_CLOCK,
  ) {
    this.#clock = clock;
    this.#clients = clients;
    this.#secondary = secondary;
    this.#copy = new TableCopy(earlier?.table);
    this.#finder = new LeaderFinder(clients, earlier?.epoch ?? 0, (errors) => secondary.followFailed(errors), clock);
    for (const client of clients) client.keepConnections();
    this.#reportedAt = clock.monotonic();
    this.#stopReports = clock.every(REPORT_EVERY_MS, () => void this.#report());
    void this.#follow();
  }

  /** The highest epoch that it has followed. */
  get epoch(): number {
    return this.#finder.epoch;
  }

  /** Whether its last exchange with an orchestrator went well. */
  get isInStep(): boolean {
    return this.#have !== undefined;
  }

  /** The table that is to be served. */
  table(): DnsTable {
    return this.#copy.whole();
  }

  /** Asks the leader at once to wake this name's service. */
  held(name: string): void {
    this.#wanted.add(name);
    void this.#report();
  }

  /**
   * Pass `stopAnswering` if the name servers end too: after it, the orchestrator gets the last counts and a goodbye.
   */
  async close(stopAnswering?: () => Promise<void>): Promise<void> {
    this.#isClosed = true;
    this.#stopReports();
    this.#finder.close();
    if (stopAnswering) {
      const request = this.#request();
      await stopAnswering();
      const { counts } = this.#takeCounts();
      await this.#post('sync', { ...request, goodbye: counts });
    }
    for (const client of this.#clients) client.close();
  }

  async #follow(): Promise<void> {
    while (!this.#isClosed) {
      const attempt = await this.#finder.next();
      if (!attempt) return;
      // A frozen leader says nothing, so its successor is looked for meanwhile.
      const cancelSearch = this.#clock.after(OVERDUE_MS, () => this.#finder.search());
      try {
        await this.#sync(attempt);
      } catch (error) {
        // Half an answer may have been applied, and the next leader may be another process.
        this.#have = undefined;
        // The tally is too late now, and its size may be why the request was refused.
        this.#tally = undefined;
        if (attempt.signal.aborted) continue;
        this.#secondary.followFailed([error]);
        await pause(RETRY_MS, undefined, this.#clock);
        this.#finder.failed(attempt.client);
      } finally {
        cancelSearch();
      }
    }
  }

  async #sync({ client, signal }: Attempt): Promise<void> {
    const limitMs = this.#have ? LIMIT_MS.poll : LIMIT_MS.wholeTable;
    const reply = await client.asNameServer('sync', this.#request(), { limitMs, signal });
    signal.throwIfAborted();
    const answer = readMessage(syncAnswerSchema, reply, 'The orchestrator');
    const { epoch, feed, position, round, zones, others } = answer;
    this.#finder.confirm(client, epoch);
    this.#tally = this.#tallyFor(answer);
    const patches = this.#copy.take(answer);
    await this.#secondary.apply({ url: client.url, epoch, zones, others, patches, withheld: this.#copy.isWithheld });
    this.#have = { feed, position, round };
  }

  /** Takes the counts if the answer begins a new round. The orchestrator says when, so no two clocks are compared. */
  #tallyFor({ feed, round }: SyncAnswer): RoundTally | undefined {
    const last = this.#have?.feed === feed ? this.#have.round : undefined;
    if (round === last) return undefined;
    const { counts, whole } = this.#takeCounts();
    const wasFromStart = this.#countsFromRoundStart;
    this.#countsFromRoundStart = last === round - 1;
    // After a skipped round, the counts belong to no one interval.
    return last === round - 1 ? { round, counts, whole: whole && wasFromStart } : undefined;
  }

  #takeCounts(): Omit<RoundTally, 'round'> {
    const taken = this.#secondary.takeCounts();
    const counts = [...taken.counts];
    return { counts: counts.slice(0, MOST_COUNTED), whole: taken.whole && counts.length <= MOST_COUNTED };
  }

  /** Sends the lookups that cannot wait for the interval's end. One report is under way at a time, and none is retried. */
  async #report(): Promise<void> {
    if (this.#isReporting) return;
    const counts = [...this.#secondary.takeRecent()].slice(0, MOST_COUNTED);
    const isFresh = this.#clock.monotonic() - this.#reportedAt < FRESH_MS;
    this.#reportedAt = this.#clock.monotonic();
    if (!isFresh) for (const [name] of counts) this.#wanted.add(name);
    const [recent, wanted] = [isFresh ? counts : [], [...this.#wanted].slice(0, MOST_COUNTED)];
    this.#wanted.clear();
    if (recent.length + wanted.length === 0) return;
    this.#isReporting = true;
    await this.#post('lookups', { ...this.#identity(), recent, wanted });
    this.#isReporting = false;
    if (this.#wanted.size > 0) await this.#report();
  }

  async #post(call: 'sync' | 'lookups', message: SyncRequest | LookupsReport): Promise<void> {
    await this.#finder.current?.asNameServer(call, message, { limitMs: LIMIT_MS.report }).catch(() => undefined);
  }

  #identity(): Pick<SyncRequest, 'format' | 'run' | 'name' | 'kind'> {
    const { name, kind } = this.#secondary.describe();
    return { format: FEED_FORMAT, run: this.#secondary.run, name, kind };
  }

  #request(): SyncRequest {
    const { listeners } = this.#secondary.describe();
    return { ...this.#identity(), listeners, have: this.#have, withheld: this.#copy.isWithheld, tally: this.#tally };
  }
}

/** Whether a name that has an address or a record in `served` would have none in `next`. */
function wouldBlank(served: DnsTable, next: DnsTable): boolean {
  const answering = ({ records, statics = [] }: DnsTable): string[] => [...records, ...statics].map(({ name }) => name);
  const kept = new Set(answering(next));
  return answering(served).some((name) => !kept.has(name));
}

/** A follower's copy of an orchestrator's table, and the table that it answers from, which may be an earlier one. */
export class TableCopy {
  readonly #served = new AmendedTable();
  /** The orchestrator's table, while an earlier one is served. */
  #withheld: AmendedTable | undefined;

  constructor(stored?: DnsTable) {
    if (stored) this.#served.amend(this.#served.patchTo(stored));
  }

  get isWithheld(): boolean {
    return this.#withheld !== undefined;
  }

  whole(): DnsTable {
    return this.#served.whole();
  }

  /** Applies an orchestrator's answer, and returns the changes to the table that is served. */
  take({ table, patches, tentative }: Pick<SyncAnswer, 'table' | 'patches' | 'tentative'>): DnsPatch[] {
    if (table) {
      this.#withheld = new AmendedTable();
      this.#withheld.amend({ ...table, removed: [] });
    }
    for (const patch of patches) (this.#withheld ?? this.#served).amend(patch);
    if (!this.#withheld) return patches;
    const next = this.#withheld.whole();
    if (tentative && wouldBlank(this.#served.whole(), next)) return [];
    this.#withheld = undefined;
    const patch = this.#served.patchTo(next);
    this.#served.amend(patch);
    return [patch];
  }
}
