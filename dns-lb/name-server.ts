import { listenError } from '../support/listen-error.ts';
import { AmendedTable } from './amended-table.ts';
import { Authority } from './authority.ts';
import { listen } from './listen.ts';
import type { Listener } from './listener.ts';
import { LookupCounter } from './lookup-counter.ts';
import type { LimitedReplies } from './rate-limiter.ts';
import type { DnsSettings } from './settings.ts';
import type { DnsPatch, DnsTable } from './table.ts';

/** The authoritative server for one zone, on UDP and TCP. */
export class NameServer {
  /** Called when a lookup, already counted, begins to be held. */
  onHeld: ((name: string) => void) | undefined;
  readonly #table = new AmendedTable();
  readonly #counts = new LookupCounter();
  readonly #recent = new LookupCounter();
  readonly #limited: LimitedReplies = { slipped: 0, dropped: 0 };
  readonly #authority: Authority;
  #listener: Listener | undefined;
  #closed: Promise<void> | undefined;

  private constructor(settings: DnsSettings) {
    this.#authority = new Authority(settings, {
      counted: (lookup) => {
        this.#counts.add(lookup);
        this.#recent.add(lookup);
      },
      held: (name) => this.onHeld?.(name),
      limited: (verdict) => {
        this.#limited[verdict === 'slip' ? 'slipped' : 'dropped'] += 1;
      },
    });
  }

  /** Binds both protocols or neither. */
  static async listen(settings: DnsSettings, table: DnsTable): Promise<NameServer> {
    const { address, port } = settings;
    const server = new NameServer(settings);
    server.setTable(table);
    server.#listener = await listen(server.#authority, address, port).catch((error: unknown) => {
      throw listenError(error, {
        who: 'The name server',
        address,
        port,
        setting: '--dns-port, or in the balancer node',
      });
    });
    return server;
  }

  get port(): number {
    return this.#listener?.port ?? 0;
  }

  /** Applies to the very next query. Rotation and counts carry on. */
  amend(patch: DnsPatch): void {
    this.#table.amend(patch);
    this.#authority.amend(patch);
  }

  setTable(table: DnsTable): void {
    this.amend(this.#table.patchTo(table));
  }

  /** Changes the zone, the TTL, the rate limit and the server's name. Another address or port needs another server. */
  configure(settings: DnsSettings): void {
    this.#authority.configure(settings);
  }

  /** Lookups per relative name since the last call. A name with none is absent. */
  takeCounts(): Record<string, number> {
    return this.#counts.take();
  }

  /** The same lookups again, for a reader with a pace of its own. */
  takeRecent(): Record<string, number> {
    return this.#recent.take();
  }

  /** Replies that the rate limit has truncated or withheld, since the server started. */
  get limited(): LimitedReplies {
    return { ...this.#limited };
  }

  /** Also ends open TCP connections, so the port can be bound again at once. */
  close(): Promise<void> {
    this.#closed ??= Promise.resolve(this.#listener?.close());
    return this.#closed;
  }
}
