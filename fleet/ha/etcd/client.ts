// A small client for etcd's JSON gateway. The `etcd3` package is not used, because it is unmaintained.

import { DEFAULT_ETCD_PREFIX } from '../../../lib/model/leadership.ts';
import { EtcdError, unless } from './errors.ts';
import { type CallOptions, type EtcdAccess, Gateway } from './gateway.ts';
import {
  type Entry,
  EVERY_KEY,
  encode,
  entryFrom,
  type Guard,
  type Operation,
  spanOf,
  type WireRange,
  type WireTransaction,
  type WireWatch,
  wireGuard,
  wireOperation,
} from './wire.ts';

/** etcd's default for --max-txn-ops. */
export const MOST_OPERATIONS = 128;
/** For one transaction's keys and values. etcd's default for --max-request-bytes is 1.5 MiB, with its framing. */
export const MOST_BYTES = 1_500_000;
const PAGE = 200;

interface Transaction {
  guards?: Guard[];
  /** Applied if every guard holds. No key may be written twice. */
  operations: Operation[];
  otherwise?: Operation[];
}

interface TransactionResult {
  succeeded: boolean;
  revision: number;
  /** What the `get`s and `getPrefix`es found, in their order. */
  entries: Entry[];
}

/** A deleted key has an empty value, and the revision of its deletion. */
export type KeyChange = Entry & { deleted: boolean };

/** A transaction's changes come together. After `compacted` the watch ends, and the reader must start afresh. */
type Watched = { type: 'changes'; revision: number; changes: KeyChange[] } | { type: 'compacted' };

/** In bytes: the size of a member's database, and the size at which etcd refuses writes. */
export interface Space {
  used: number;
  quota: number;
}

type ReadOptions = Omit<CallOptions, 'repeatable'>;

/** What an orchestrator needs of etcd, which a simulation supplies in memory. */
export type Etcd = Pick<EtcdClient, keyof EtcdClient>;

/** The keys under one prefix of an etcd. Reads are linearizable. Every failure is an EtcdError. */
export class EtcdClient {
  readonly #gateway: Gateway;
  readonly #prefix: string;

  constructor(access: EtcdAccess & { prefix?: string }) {
    this.#gateway = new Gateway(access);
    this.#prefix = access.prefix ?? DEFAULT_ETCD_PREFIX;
  }

  async get(key: string, options?: ReadOptions): Promise<Entry | undefined> {
    const { kvs } = await this.#repeat<WireRange>('kv/range', { key: encode(this.#prefix + key) }, options);
    return kvs?.[0] && entryFrom(kvs[0], this.#prefix);
  }

  /** Every key that begins with `prefix`, in order, as of one revision. The time limit is for each page. */
  range(prefix: string, options?: ReadOptions): Promise<{ revision: number; entries: Entry[] }> {
    return this.#pages(prefix, { limit: PAGE }, options);
  }

  /** As `range`, without the values. */
  async keys(prefix: string, options?: ReadOptions): Promise<string[]> {
    const { entries } = await this.#pages(prefix, { keys_only: true, limit: 10 * PAGE }, options);
    return entries.map(({ key }) => key);
  }

  /** Drops the old values from before `revision`. It is for all of etcd, whatever the prefix. */
  async compact(revision: number, options?: ReadOptions): Promise<void> {
    await unless('compacted', this.#repeat('kv/compaction', { revision: String(revision) }, options));
  }

  /** Whether that revision can still be read, or has been compacted away. */
  async hasRevision(revision: number): Promise<boolean> {
    const asked = { key: encode(this.#prefix), revision: String(revision), count_only: true };
    return (await unless('compacted', this.#repeat('kv/range', asked))) !== undefined;
  }

  /** Counts the keys in all of etcd, except these of its own. It is denied to a user who may not read them all. */
  async countOthers(prefixes: readonly string[], keys: readonly string[]): Promise<number> {
    const spans = [
      EVERY_KEY,
      ...prefixes.map((prefix) => spanOf(this.#prefix + prefix)),
      ...keys.map((key) => ({ key: encode(this.#prefix + key) })),
    ];
    const success = spans.map((span) => ({ request_range: { ...span, count_only: true } }));
    const { responses = [] } = await this.#repeat<WireTransaction>('kv/txn', { success });
    const [all = 0, ...own] = responses.map(({ response_range }) => Number(response_range?.count ?? 0));
    return own.reduce((rest, count) => rest - count, all);
  }

  /** Returns undefined if the member does not say. Before etcd 3.6 only its metrics give the quota. */
  async space(): Promise<Space | undefined> {
    const metrics = await this.#gateway.metrics();
    const gauge = (name: string): number => Number(new RegExp(`^${name} (\\S+)$`, 'm').exec(metrics)?.[1]);
    const [used, quota] = [gauge('etcd_mvcc_db_total_size_in_bytes'), gauge('etcd_server_quota_backend_bytes')];
    // A negative quota turns it off.
    return Number.isNaN(used + quota) ? undefined : { used, quota: quota > 0 ? quota : Infinity };
  }

  /** If it throws an error that is `uncertain`, it may have been applied, or may yet be. */
  async transact(transaction: Transaction, options?: CallOptions): Promise<TransactionResult> {
    const { guards = [], operations, otherwise = [] } = transaction;
    refuseIfTooLarge(transaction, this.#prefix);
    const body = {
      compare: guards.map((guard) => wireGuard(guard, this.#prefix)),
      success: operations.map((operation) => wireOperation(operation, this.#prefix)),
      failure: otherwise.map((operation) => wireOperation(operation, this.#prefix)),
    };
    const answer = await this.#gateway.call<WireTransaction>('kv/txn', body, options);
    const found = (answer.responses ?? []).flatMap((response) => response.response_range?.kvs ?? []);
    return {
      succeeded: answer.succeeded === true,
      revision: Number(answer.header.revision),
      entries: found.map((kv) => entryFrom(kv, this.#prefix)),
    };
  }

  /** etcd may grant more seconds than were asked for. */
  async grant(seconds: number, options?: ReadOptions): Promise<{ id: string; seconds: number }> {
    const { ID, TTL } = await this.#repeat<{ ID: string; TTL: string }>('lease/grant', { TTL: seconds }, options);
    return { id: ID, seconds: Number(TTL) };
  }

  /** Returns the seconds that the lease now has, or 0 if it is gone. */
  async keepAlive(lease: string, options?: ReadOptions): Promise<number> {
    const { TTL } = await this.#repeat<{ TTL?: string }>('lease/keepalive', { ID: lease }, options);
    return Math.max(0, Number(TTL ?? 0));
  }

  /** Deletes the lease's keys with it. */
  async revoke(lease: string, options?: ReadOptions): Promise<void> {
    await unless('no-lease', this.#repeat('lease/revoke', { ID: lease }, options));
  }

  /**
   * The changes under `prefix` that follow the revision `after`. It ends when `signal` aborts. It throws when its member
   * fails, has no leader, or is left by another call for being hung; watch again from the last revision seen.
   */
  async *watch(prefix: string, after: number, signal: AbortSignal): AsyncGenerator<Watched> {
    const span = spanOf(this.#prefix + prefix);
    const body = { create_request: { ...span, start_revision: String(after + 1) } };
    try {
      // This read also finds a member that works, and renews an expired token.
      const { header } = await this.#repeat<WireRange>('kv/range', { key: span.key, count_only: true }, { signal });
      // An etcd that was rebuilt would wait in silence for its revisions to get that far.
      if (Number(header.revision) < after) return yield { type: 'compacted' };
      for await (const message of this.#gateway.stream<WireWatch>('watch', body, signal)) {
        if (Number(message.compact_revision) > 0) return yield { type: 'compacted' };
        const changes = (message.events ?? []).map(({ type, kv }) => ({
          ...entryFrom(kv, this.#prefix),
          deleted: type === 'DELETE',
        }));
        // The header's revision can be ahead of a watch that is catching up.
        const revision = changes.at(-1)?.modRevision;
        if (revision !== undefined) yield { type: 'changes', revision, changes };
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  }

  close(): void {
    this.#gateway.close();
  }

  async #pages(prefix: string, shape: object, options?: ReadOptions): Promise<{ revision: number; entries: Entry[] }> {
    const entries: Entry[] = [];
    let asked: object = { ...spanOf(this.#prefix + prefix), ...shape };
    let revision: string | undefined;
    for (;;) {
      const { header, kvs = [], more } = await this.#repeat<WireRange>('kv/range', asked, options);
      revision ??= header.revision;
      entries.push(...kvs.map((kv) => entryFrom(kv, this.#prefix)));
      if (!more) return { revision: Number(revision), entries };
      asked = { ...asked, revision, key: encode(`${this.#prefix}${entries.at(-1)?.key}\0`) };
    }
  }

  #repeat<T>(path: string, body: object, options?: ReadOptions): Promise<T> {
    return this.#gateway.call<T>(path, body, { ...options, repeatable: true });
  }
}

function refuseIfTooLarge({ guards = [], operations, otherwise = [] }: Transaction, prefix: string): void {
  const count = Math.max(guards.length, operations.length, otherwise.length);
  if (count > MOST_OPERATIONS) {
    throw new EtcdError('too-large', `One change has ${count} parts, and etcd takes ${MOST_OPERATIONS}.`);
  }
  const parts = [...guards, ...operations, ...otherwise];
  const bytes = parts.reduce((sum, part) => sum + Buffer.byteLength(prefix + Object.values(part).join('')), 0);
  if (bytes > MOST_BYTES) {
    throw new EtcdError('too-large', `One change has ${bytes} bytes, and etcd takes ${MOST_BYTES}.`);
  }
}
