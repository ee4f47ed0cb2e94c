/** One way to get an answer. */
export interface Route {
  key: string;
  ask(): Promise<Buffer | undefined>;
  /** Asks something that counts as no demand. */
  probe(): Promise<Buffer | undefined>;
}

const PROBE_EVERY_MS = 5000;
const MOST_REMEMBERED = 256;
const [SERVFAIL, REFUSED] = [2, 5];

function isUseful(reply: Buffer | undefined): reply is Buffer {
  const code = reply && reply.readUInt8(3) & 0xf;
  return code !== undefined && code !== SERVFAIL && code !== REFUSED;
}

/** Tries routes in turn. One that was silent goes last until it answers a probe, so only one lookup waits for it. */
export class Failover {
  /** When each was last tried, in monotonic milliseconds. */
  readonly #silent = new Map<string, number>();

  /** Undefined if none gives a useful reply. */
  async ask(routes: readonly Route[], now: () => number): Promise<Buffer | undefined> {
    const doubted = routes.filter(({ key }) => this.#silent.has(key));
    for (const route of doubted) {
      if (now() - Number(this.#silent.get(route.key)) < PROBE_EVERY_MS) continue;
      this.#silent.set(route.key, now());
      void route.probe().then((reply) => reply && this.#silent.delete(route.key));
    }
    for (const { key, ask } of [...routes.filter((route) => !doubted.includes(route)), ...doubted]) {
      const reply = await ask();
      if (this.#silent.size >= MOST_REMEMBERED) this.#silent.clear();
      if (reply) this.#silent.delete(key);
      else this.#silent.set(key, now());
      if (isUseful(reply)) return reply;
    }
    return undefined;
  }
}
