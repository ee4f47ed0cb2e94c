import type { ConnectionCounter, Listener, Readings } from '../../connections/counter.ts';
import { countUnaccepted, ESTABLISHED, LISTEN, readSockets, type TcpSocket, tableName } from '../../system/sockets.ts';

/**
 * Counts connections on loopback, without privileges. Both ends of one are in this host's socket table, and whichever
 * closed first stays there for a minute, so every new client shows unless it ended with a reset.
 */
export class LoopbackCounter implements ConnectionCounter {
  readonly #prober: string;
  #seen = new Map<string, { clients: Set<string>; accepted: number }>();

  constructor(probeFrom: string) {
    this.#prober = tableName(probeFrom);
  }

  async countConnections(listeners: readonly Listener[]): Promise<Readings> {
    const all = listeners.length > 0 ? await readSockets('self') : [];
    const { listening = [], sockets = [] } = Object.groupBy(all, ({ state }) =>
      state === LISTEN ? 'listening' : 'sockets',
    );
    const byLocal = Map.groupBy(sockets, ({ local }) => local);
    const byRemote = Map.groupBy(sockets, ({ remote }) => remote);
    const isClient = (end: string): boolean => !end.startsWith(this.#prober);
    const isOpen = ({ remote, state }: TcpSocket): boolean => state === ESTABLISHED && isClient(remote);

    const readings: Readings = new Map();
    const earlier = this.#seen;
    this.#seen = new Map();
    for (const { id, address, spec } of listeners) {
      const server = tableName(address, spec.port);
      const own = byLocal.get(server) ?? [];
      const ends = [...own.map(({ remote }) => remote), ...(byRemote.get(server) ?? []).map(({ local }) => local)];
      const clients = new Set(ends.filter(isClient));
      const before = earlier.get(id);
      const accepted = (before?.accepted ?? 0) + [...clients].filter((end) => !before?.clients.has(end)).length;
      this.#seen.set(id, { clients, accepted });
      readings.set(id, {
        accepted,
        open: own.filter(isOpen).length,
        unaccepted: countUnaccepted(listening, address, spec.port),
      });
    }
    return readings;
  }
}
