/** Covers the round trip to a distant resolver. */
export const ECHO_MS = 300;

interface Answered {
  name: string;
  key: string;
  until: number;
}

/**
 * Held lookups that were answered a moment ago. A repeat may have crossed the reply, and Unbound, once it has timed out
 * while minimising a name, asks again as soon as it has the reply. Held for a second time, that query would pass the
 * 1.9 s after which Unbound tells its client nothing at all.
 */
export class AnsweredLookups {
  /** Oldest first. */
  readonly #all = new Set<Answered>();
  readonly #byName = new Map<string, Map<string, Answered>>();

  add(name: string, key: string, now: number): void {
    this.#prune(now);
    const answered = { name, key, until: now + ECHO_MS };
    this.#all.add(answered);
    this.#byName.set(name, (this.#byName.get(name) ?? new Map<string, Answered>()).set(key, answered));
  }

  /** Cheap enough to ask for every query. */
  hasAny(name: string, now: number): boolean {
    if (this.#all.size === 0) return false;
    this.#prune(now);
    return this.#byName.has(name);
  }

  has(name: string, key: string, now: number): boolean {
    return this.hasAny(name, now) && this.#byName.get(name)?.has(key) === true;
  }

  forget(name: string): void {
    for (const answered of this.#byName.get(name)?.values() ?? []) this.#delete(answered);
  }

  #prune(now: number): void {
    for (const answered of this.#all) {
      if (answered.until > now) return;
      this.#delete(answered);
    }
  }

  #delete(answered: Answered): void {
    this.#all.delete(answered);
    const ofName = this.#byName.get(answered.name);
    if (ofName?.get(answered.key) === answered) ofName.delete(answered.key);
    if (ofName?.size === 0) this.#byName.delete(answered.name);
  }
}
