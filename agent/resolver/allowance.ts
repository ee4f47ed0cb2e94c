// Each lookup holds a socket, and a process may by default have 1,024.
const MOST = { inAll: 512, perClient: 128 } as const;

/** Bounds the lookups in progress, so that one instance can neither starve the others nor grow the agent. */
export class Allowance {
  readonly #byClient = new Map<string, number>();
  #total = 0;

  /** Undefined, with `work` not begun, if the client or the host has too many. */
  spend<T>(client: string, work: () => Promise<T>): Promise<T> | undefined {
    if (this.#total >= MOST.inAll || (this.#byClient.get(client) ?? 0) >= MOST.perClient) return undefined;
    this.#add(client, 1);
    return work().finally(() => this.#add(client, -1));
  }

  #add(client: string, change: number): void {
    const count = (this.#byClient.get(client) ?? 0) + change;
    this.#total += change;
    if (count > 0) this.#byClient.set(client, count);
    else this.#byClient.delete(client);
  }
}
