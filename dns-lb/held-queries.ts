import { AnsweredLookups } from './answered-lookups.ts';

/** Resolvers repeat a query that goes unanswered, and soon give up. */
export const HOLD_MS = 1000;
/** Over all names, repeats included. */
export const MAX_HELD = 4096;

export interface Asking {
  /** Its address, and the subnet that it asks for, if that counts. */
  client: string;
  name: string;
  /** As in the question, which may be a host name that stands for `name`. */
  asked?: string;
  type: number;
  id: number;
  /** The RD flag, which stubs set and resolvers leave clear. */
  recursive: boolean;
}

/** One lookup, and every copy of its query. */
interface Wait<Copy> {
  readonly name: string;
  readonly key: string;
  readonly deadline: number;
  readonly copies: Copy[];
}

export interface Admission {
  /** False at the limit: answer it now. */
  held: boolean;
  /** The same lookup is waiting already. */
  repeat: boolean;
}

/** A stub repeats a query as it was. A resolver picks a new ID, but asks only one such question at a time. */
function keyOf({ client, asked, type, id, recursive }: Asking): string {
  return `${client} ${asked} ${type} ${recursive ? id : 'resolver'}`;
}

/** Queries that wait for an address. Times are in milliseconds, on a clock that never steps. */
export class HeldQueries<Copy> {
  /** Oldest first, which is also by deadline. */
  readonly #waits = new Set<Wait<Copy>>();
  readonly #byName = new Map<string, Map<string, Wait<Copy>>>();
  readonly #answered = new AnsweredLookups();
  #size = 0;

  get nextDeadline(): number | undefined {
    return this.#waits.values().next().value?.deadline;
  }

  /** False if no query for this name is an echo. */
  expectsEcho(name: string, now: number): boolean {
    return this.#answered.hasAny(name, now);
  }

  /** Whether it repeats a held lookup that has just been answered. */
  isEcho(asking: Asking, now: number): boolean {
    return this.#answered.has(asking.name, keyOf(asking), now);
  }

  /** For a name that has just gone to sleep, whose next lookup must wake it. */
  forgetAnswered(name: string): void {
    this.#answered.forget(name);
  }

  admit(asking: Asking, copy: Copy, now: number): Admission {
    const { name } = asking;
    const key = keyOf(asking);
    const ofName = this.#byName.get(name) ?? new Map<string, Wait<Copy>>();
    const first = ofName.get(key);
    const repeat = first !== undefined;
    if (this.#size >= MAX_HELD) return { held: false, repeat };

    const wait = first ?? { name, key, deadline: now + HOLD_MS, copies: [] };
    wait.copies.push(copy);
    this.#size += 1;
    this.#waits.add(wait);
    this.#byName.set(name, ofName.set(key, wait));
    return { held: true, repeat };
  }

  /** Lets go of the lookups of one name, each as the list of its copies. */
  release(name: string, now: number): Copy[][] {
    return [...(this.#byName.get(name)?.values() ?? [])].map((wait) => {
      // A client that has not had to repeat itself is content, and its next query is a new lookup.
      if (wait.copies.length > 1) this.#answered.add(name, wait.key, now);
      return this.#end(wait);
    });
  }

  /** Lets go of the lookups whose time is up. */
  expire(now: number): Copy[][] {
    const due: Copy[][] = [];
    for (const wait of this.#waits) {
      if (wait.deadline > now) break;
      this.#answered.add(wait.name, wait.key, now);
      due.push(this.#end(wait));
    }
    return due;
  }

  #end(wait: Wait<Copy>): Copy[] {
    const ofName = this.#byName.get(wait.name);
    ofName?.delete(wait.key);
    if (ofName?.size === 0) this.#byName.delete(wait.name);
    this.#waits.delete(wait);
    this.#size -= wait.copies.length;
    return wait.copies;
  }
}
