import type { Duplex } from 'node:stream';
import { EdgetideError } from '../../model/errors.ts';
import { type SshHop, sshAddressText } from '../../model/ssh.ts';
import { fingerprintOf } from '../../support/ssh-keys.ts';
import { openSession, type SshLogin, type SshSession } from '../../support/ssh-session.ts';

const PING_MS = 1000;
const LOGIN_LIMIT_MS = 20_000;
// A refusal will not mend itself in a second, and a stream of failed logins gets an address banned.
const PAUSE_AFTER_REFUSAL_MS = 10_000;

/** One SSH connection to a host, made when it is first needed and again whenever it has been lost. */
export class SshTunnel {
  readonly destination: string;
  readonly #route: readonly SshHop[];
  readonly #privateKey: string;
  #session: Promise<SshSession> | undefined;
  #attempt = new AbortController();
  #closed = false;

  constructor(route: readonly SshHop[], privateKey: string) {
    this.destination = route.map(sshAddressText).at(-1) ?? '';
    this.#route = route;
    this.#privateKey = privateKey;
  }

  /** A connection to `host` and `port`, made from the far end. */
  open(host: string, port: number, signal?: AbortSignal): Promise<Duplex> {
    if (this.#closed) return Promise.reject(new Error('the tunnel is closed'));
    this.#session ??= this.#connect();
    const opening = this.#session.then((session) => session.forward(host, port));
    return new Promise((resolve, reject) => {
      const giveUp = (): void => reject(signal?.reason);
      if (signal?.aborted) giveUp();
      signal?.addEventListener('abort', giveUp, { once: true });
      opening.then((socket) => (signal?.aborted ? socket.destroy() : resolve(socket)), reject);
    });
  }

  close(): void {
    this.#closed = true;
    this.#attempt.abort();
  }

  async #connect(): Promise<SshSession> {
    const attempt = new AbortController();
    this.#attempt = attempt;
    const forget = (): void => {
      attempt.abort();
      if (this.#attempt === attempt) this.#session = undefined;
    };
    const overdue = setTimeout(forget, LOGIN_LIMIT_MS);
    try {
      let through: SshSession | undefined;
      for (const hop of this.#route) {
        through = await openSession({ ...this.#loginAt(hop), through, signal: attempt.signal });
      }
      const session = through as SshSession;
      void session.closed.then(forget);
      return session;
    } catch (error) {
      attempt.abort();
      const wasRefused = error instanceof EdgetideError && error.kind === 'unauthorized';
      setTimeout(forget, wasRefused ? PAUSE_AFTER_REFUSAL_MS : 0).unref();
      throw error;
    } finally {
      clearTimeout(overdue);
    }
  }

  #loginAt({ hostKey, ...address }: SshHop): SshLogin {
    const untried = [{ type: 'publickey', username: address.user, key: this.#privateKey } as const];
    const jumps = this.#route.slice(0, -1).map(sshAddressText).join(',');
    const again = `run \`edgetide host add ${this.destination}${jumps && ` --jump ${jumps}`}\` again`;
    return {
      address,
      knownKeys: [hostKey],
      pingMs: PING_MS,
      authenticate: () => untried.pop() ?? false,
      refusalRemedy: `To put the orchestrator’s key back in its authorized_keys, ${again}.`,
      checkKey(key: string): void {
        if (key === hostKey) return;
        const problem = `The host key of ${address.host} has changed, from ${fingerprintOf(hostKey)} to ${fingerprintOf(key)}.`;
        const remedy = `Someone may be posing as it. If it was reinstalled, mend your known_hosts and ${again}.`;
        throw new EdgetideError('unauthorized', problem, remedy);
      },
    };
  }
}
