import { EtcdError, unreachable } from '../../fleet/ha/etcd/errors.ts';
import type { Cancel } from '../../lib/support/clock.ts';
import { Connection, type Network, type Process } from './network.ts';

const ANSWER_LIMIT_MS = 2000;

/** What the orchestrators use of etcd: revisions, guarded transactions, leases and watches. It never loses a write. */
export class Etcd {
  readonly #network: Network;
  readonly #entries = new Map<
    string,
    { key: string; value: string; createRevision: number; modRevision: number; lease?: string }
  >();
  readonly #leases = new Map<string, { seconds: number; cancel?: Cancel }>();
  readonly #history = [];
  readonly #watchers = new Set<(event) => void>();
  #revision = 1;

  constructor(network: Network) {
    this.#network = network;
  }

  /** Has the methods of `EtcdClient`. */
  clientFor(process: Process) {
    const network = this.#network;
    const limits = { limitMs: ANSWER_LIMIT_MS, timedOut: () => unreachable('etcd', 'no answer in time', true) };
    const remote =
      (work) =>
      (...values) =>
        network.request(process, 'etcd', limits, async () => work(...values));
    return {
      get: remote((key) => this.#entries.get(key)),
      range: remote((prefix) => ({ revision: this.#revision, entries: this.#under(prefix) })),
      keys: remote((prefix) => this.#under(prefix).map(({ key }) => key)),
      transact: remote((transaction) => this.#transact(transaction)),
      grant: remote((seconds) => {
        const id = network.random.hex(8);
        this.#leases.set(id, { seconds });
        return { id, seconds: this.#renew(id) };
      }),
      keepAlive: remote((id) => this.#renew(id)),
      revoke: remote((id) => this.#revoke(id)),
      compact: remote(() => undefined),
      hasRevision: remote(() => true),
      countOthers: remote(() => 0),
      space: remote(() => ({ used: 0, quota: Infinity })),
      watch: (prefix, after, signal) => this.#watch(process, prefix, after, signal),
      close: () => undefined,
    };
  }

  async *#watch(process: Process, prefix: string, after: number, signal: AbortSignal) {
    const accept = async (connection: Connection) => {
      const tell = ({ revision, changes }) => {
        const own = changes.filter(({ key }) => key.startsWith(prefix));
        if (revision > after && own.length > 0) connection.send({ type: 'changes', revision, changes: own });
      };
      this.#watchers.add(tell);
      connection.closed.addEventListener('abort', () => this.#watchers.delete(tell));
      this.#history.forEach(tell);
    };
    try {
      yield* new Connection(this.#network, process, 'etcd').read(signal, accept);
    } catch {
      if (!signal.aborted) throw unreachable('etcd', 'ECONNRESET');
    }
  }

  #under(prefix: string) {
    return [...this.#entries.values()]
      .filter(({ key }) => key.startsWith(prefix))
      .sort((a, b) => (a.key < b.key ? -1 : 1));
  }

  #transact({ guards = [], operations, otherwise = [] }) {
    const succeeded = guards.every(({ key, ...wanted }) => {
      const entry = this.#entries.get(key) ?? { createRevision: 0, modRevision: 0 };
      return Object.entries(wanted).every(([field, value]) => entry[field] === value);
    });
    const chosen = succeeded ? operations : otherwise;
    if (chosen.some(({ lease }) => lease && !this.#leases.has(lease)))
      throw new EtcdError('no-lease', 'The lease is gone.');
    const [entries, changes, modRevision] = [[], [], this.#revision + 1];
    const named = (key, prefix) => (key === undefined ? this.#under(prefix) : [this.#entries.get(key) ?? []].flat());
    for (const operation of chosen) {
      if ('put' in operation) {
        const { put: key, value, lease } = operation;
        const createRevision = this.#entries.get(key)?.createRevision ?? modRevision;
        this.#entries.set(key, { key, value, createRevision, modRevision, lease });
        changes.push({ ...this.#entries.get(key), deleted: false });
      } else if ('get' in operation || 'getPrefix' in operation) {
        entries.push(...named(operation.get, operation.getPrefix));
      } else {
        for (const { key } of named(operation.delete, operation.deletePrefix)) {
          this.#entries.delete(key);
          changes.push({ key, value: '', createRevision: 0, modRevision, deleted: true });
        }
      }
    }
    if (changes.length > 0) {
      this.#revision = modRevision;
      this.#history.push({ revision: modRevision, changes });
      for (const tell of this.#watchers) tell(this.#history.at(-1));
    }
    return { succeeded, revision: this.#revision, entries };
  }

  /** Returns the lease's seconds, or 0 if it is gone. */
  #renew(id: string): number {
    const lease = this.#leases.get(id);
    if (!lease) return 0;
    lease.cancel?.();
    lease.cancel = this.#network.clock.after(lease.seconds * 1000, () => this.#revoke(id));
    return lease.seconds;
  }

  #revoke(id: string): void {
    this.#leases.delete(id);
    const held = this.#under('').filter(({ lease }) => lease === id);
    this.#transact({ operations: held.map(({ key }) => ({ delete: key })) });
  }
}
