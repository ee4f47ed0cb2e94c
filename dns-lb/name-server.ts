import { codeOf } from '../model/errors.ts';
import { listenError } from '../support/listen-error.ts';
import { Authority } from './authority.ts';
import type { Listener } from './listener.ts';
import type { LimitedReplies } from './rate-limiter.ts';
import type { DnsSettings } from './settings.ts';
import type { DnsTable } from './table.ts';
import { listenTcp } from './tcp-listener.ts';
import { listenUdp } from './udp-listener.ts';

/** A port that the system picks as free for TCP may be taken for UDP. */
const ANY_PORT_ATTEMPTS = 20;

/** The authoritative server for one zone, on UDP and TCP. */
export class NameServer {
  readonly port: number;
  readonly #authority: Authority;
  readonly #listener: Listener;
  #closed: Promise<void> | undefined;

  private constructor(authority: Authority, listener: Listener) {
    this.port = listener.port;
    this.#authority = authority;
    this.#listener = listener;
  }

  /** Binds both protocols or neither. */
  static async listen(settings: DnsSettings, table: DnsTable): Promise<NameServer> {
    const { address, port } = settings;
    const authority = new Authority(settings, table);
    for (let attempt = 1; ; attempt++) {
      try {
        return new NameServer(authority, await listenOnBoth(address, port, authority));
      } catch (error) {
        if (port === 0 && codeOf(error) === 'EADDRINUSE' && attempt < ANY_PORT_ATTEMPTS) continue;
        const setting = '--dns-port, or in the balancer node';
        throw listenError(error, { who: 'The name server', address, port, setting });
      }
    }
  }

  /** Applies to the very next query. Rotation and counts carry on. */
  setTable(table: DnsTable): void {
    this.#authority.setTable(table);
  }

  /** Changes the zone, the TTL, the rate limit and the server's name. Another address or port needs another server. */
  configure(settings: DnsSettings): void {
    this.#authority.configure(settings);
  }

  /** Lookups per relative name since the last call. A name with none is absent. */
  takeCounts(): Record<string, number> {
    return this.#authority.takeCounts();
  }

  /** Replies that the rate limit has truncated or withheld, since the server started. */
  get limited(): LimitedReplies {
    return this.#authority.limited;
  }

  /** Also ends open TCP connections, so the port can be bound again at once. */
  close(): Promise<void> {
    this.#closed ??= this.#listener.close();
    return this.#closed;
  }
}

async function listenOnBoth(address: string, port: number, authority: Authority): Promise<Listener> {
  const tcp = await listenTcp(address, port, (message) => authority.respond(message, 'tcp'));
  try {
    const udp = await listenUdp(address, tcp.port, (message, client) =>
      authority.respond(message, 'udp', client, performance.now()),
    );
    return {
      port: tcp.port,
      close: async () => {
        await Promise.all([tcp.close(), udp.close()]);
      },
    };
  } catch (error) {
    await tcp.close();
    throw error;
  }
}
