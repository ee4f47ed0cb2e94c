/** How long a query waits for an address. Resolvers retry a query that goes unanswered, and soon give up. */
export const HOLD_MS = 1000;
/** Over all names, retries included. */
export const MAX_HELD = 4096;
/** How long after its answer a held lookup's retry may still arrive: the round trip to a distant resolver. */
export const LATE_RETRY_MS = 300;

/** What tells a retry from a new lookup. */
export interface QueryIdentity {
  /** The client's address, and the subnet that it asks for, if any. */
  client: string;
  name: string;
  /** The name in the question, which may be an alias of `name`. */
  asked: string;
  type: number;
  id: number;
  /** The RD flag, which stubs set and resolvers leave clear. */
  recursive: boolean;
}

/** A stub retries a query unchanged. A resolver picks a new ID, but asks only one such question at a time. */
function keyOf({ client, asked, type, id, recursive }: QueryIdentity): string {
  return `${client} ${asked} ${type} ${recursive ? id : 'resolver'}`;
}

interface Expiring {
  readonly name: string;
  readonly key: string;
  readonly deadline: number;
}

/** Lookups by name and key. They must be added in the order of their deadlines. */
class ExpiringLookups<Lookup extends Expiring> {
  readonly all: Set<Lookup> = new Set();
  readonly byName: Map<string, Map<string, Lookup>> = new Map();

  add(lookup: Lookup): void {
    this.all.add(lookup);
    this.byName.set(lookup.name, (this.byName.get(lookup.name) ?? new Map()).set(lookup.key, lookup));
  }

  takeName(name: string): Lookup[] {
    const taken = [...(this.byName.get(name)?.values() ?? [])];
    for (const lookup of taken) this.all.delete(lookup);
    this.byName.delete(name);
    return taken;
  }

  takeDue(now: number): Lookup[] {
    const due: Lookup[] = [];
    for (const lookup of this.all) {
      if (lookup.deadline > now) break;
      const ofName = this.byName.get(lookup.name);
      if (ofName?.get(lookup.key) === lookup) ofName.delete(lookup.key);
      if (ofName?.size === 0) this.byName.delete(lookup.name);
      this.all.delete(lookup);
      due.push(lookup);
    }
    return due;
  }
}

/** Queries that wait for an address, each lookup with its retries. Times are monotonic milliseconds. */
export class HeldQueries<Query> {
  readonly #waiting = new ExpiringLookups<Expiring & { queries: Query[] }>();
  /**
   * Lookups that were answered a moment ago. A retry may have crossed the reply, and Unbound, once it has timed out
   * while minimising a name, asks again as soon as it has the reply. Held for a second time, that query would pass the
   * 1.9 s after which Unbound tells its client nothing at all.
   */
  readonly #answered = new ExpiringLookups<Expiring>();
  #size = 0;

  get nextDeadline(): number | undefined {
    return this.#waiting.all.values().next().value?.deadline;
  }

  /** Whether any query for this name could be a late retry. Cheap enough to ask for every query. */
  expectsLateRetry(name: string, now: number): boolean {
    if (this.#answered.all.size === 0) return false;
    this.#answered.takeDue(now);
    return this.#answered.byName.has(name);
  }

  isLateRetry(identity: QueryIdentity, now: number): boolean {
    const { name } = identity;
    return this.expectsLateRetry(name, now) && this.#answered.byName.get(name)?.has(keyOf(identity)) === true;
  }

  /** For a name that has just scaled to zero, whose next lookup must wake it. */
  forgetAnswered(name: string): void {
    this.#answered.takeName(name);
  }

  /** `isHeld` is false at the limit: the caller must answer now. `isRetry` says that this lookup is waiting already. */
  hold(identity: QueryIdentity, query: Query, now: number): { isHeld: boolean; isRetry: boolean } {
    const [name, key] = [identity.name, keyOf(identity)];
    const first = this.#waiting.byName.get(name)?.get(key);
    const isRetry = first !== undefined;
    if (this.#size >= MAX_HELD) return { isHeld: false, isRetry };
    if (first) first.queries.push(query);
    else this.#waiting.add({ name, key, deadline: now + HOLD_MS, queries: [query] });
    this.#size += 1;
    return { isHeld: true, isRetry };
  }

  /** Removes and returns the lookups of one name, each as the list of its queries. */
  release(name: string, now: number): Query[][] {
    // A client that has not retried so far will not retry now, so its next query is a new lookup.
    return this.#waiting.takeName(name).map((lookup) => this.#end(lookup, lookup.queries.length > 1, now));
  }

  /** Removes and returns the lookups whose time is up. */
  expire(now: number): Query[][] {
    return this.#waiting.takeDue(now).map((lookup) => this.#end(lookup, true, now));
  }

  #end({ name, key, queries }: Expiring & { queries: Query[] }, mayRetry: boolean, now: number): Query[] {
    this.#size -= queries.length;
    this.#answered.takeDue(now);
    if (mayRetry) this.#answered.add({ name, key, deadline: now + LATE_RETRY_MS });
    return queries;
  }
}
