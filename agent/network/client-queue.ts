// Clients of a service with no ready instance wait in HAProxy. Each such service has one more server there, whose
// address is a socket of the agent, and whose TLS handshake the agent never answers. So HAProxy sends it none of the
// client's bytes, and still counts the client as connecting. The handshake tells the agent at once who is waiting, and
// closing it makes HAProxy try the next server. Unlike a rule that waits, this holds a client that has sent any amount.

import { once } from 'node:events';
import { chmodSync, chownSync, closeSync, openSync, rmSync } from 'node:fs';
import { createServer, type Server, type Socket } from 'node:net';
import { join } from 'node:path';
import { AS_ROOT, NOBODY, QUEUE_SOCKET, serviceInHello } from './haproxy/config.ts';

// HAProxy pauses for a second before a retry, unless the backend has two open servers. So the queue's stays open this
// long after its clients were let go. It must not stay longer, or a dead instance would use up a client's tries at once.
export const LINGER_MS = 50;
const MOST_CLIENTS = 10_000;

/** The agent's end of the handshakes that keep clients waiting. */
export class ClientQueue {
  readonly #folder: string;
  readonly #onFirst: () => void;
  readonly #waiting = new Map<string, Set<Socket>>();
  readonly #releasedAt = new Map<string, number>();
  #mustWait: ReadonlySet<string> = new Set();
  #server: Server | undefined;

  /** `onFirst` is called when a service that had no waiting client gets one. */
  constructor(folder: string, onFirst: () => void) {
    this.#folder = folder;
    this.#onFirst = onFirst;
  }

  /** The services that have a client waiting. */
  get services(): string[] {
    return [...this.#waiting].flatMap(([service, sockets]) => (sockets.size > 0 ? service : []));
  }

  /** Whether HAProxy may still be passing the service's clients on. */
  isInUse(service: string): boolean {
    return this.#waiting.has(service) || performance.now() - (this.#releasedAt.get(service) ?? -Infinity) < LINGER_MS;
  }

  /** Has clients of these services wait too. Call it before HAProxy sends any. */
  async open(services: readonly string[]): Promise<void> {
    this.#mustWait = new Set([...this.#mustWait, ...services]);
    if (services.length > 0) this.#server ??= await this.#listen();
  }

  /** Lets go the clients of all other services. Call it once HAProxy knows where to send them. */
  releaseExcept(services: readonly string[]): void {
    this.#mustWait = new Set(services);
    for (const service of this.#releasedAt.keys()) if (!this.isInUse(service)) this.#releasedAt.delete(service);
    for (const [service, sockets] of this.#waiting) {
      if (this.#mustWait.has(service)) continue;
      this.#waiting.delete(service);
      this.#releasedAt.set(service, performance.now());
      for (const socket of sockets) socket.destroy();
    }
  }

  /** Without the agent nothing could start, so HAProxy then refuses a service's clients at once. */
  close(): void {
    this.releaseExcept([]);
    this.#server?.close();
  }

  async #listen(): Promise<Server> {
    const path = join(this.#folder, QUEUE_SOCKET);
    const server = createServer((socket) => this.#take(socket)).unref();
    server.maxConnections = MOST_CLIENTS;
    rmSync(path, { force: true });
    // A socket's path may have only 107 bytes. Closing unlinks it by that path, so the folder stays open until then.
    const folder = openSync(this.#folder, 'r');
    server.once('close', () => closeSync(folder));
    await once(server.listen({ path: `/proc/self/fd/${folder}/${QUEUE_SOCKET}`, backlog: MOST_CLIENTS }), 'listening');
    chmodSync(path, 0o600);
    if (AS_ROOT) chownSync(path, NOBODY, NOBODY);
    return server;
  }

  #take(socket: Socket): void {
    socket.unref().on('error', () => undefined);
    socket.once('data', (hello: Buffer) => {
      const service = serviceInHello(hello);
      if (service === undefined || !this.#mustWait.has(service)) return void socket.destroy();
      const sockets = this.#waiting.get(service) ?? new Set();
      this.#waiting.set(service, sockets.add(socket));
      socket.on('close', () => sockets.delete(socket));
      if (sockets.size === 1) this.#onFirst();
    });
  }
}
