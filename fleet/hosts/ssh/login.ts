import type { Duplex } from 'node:stream';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { DIAL_LATER, type SshHop, sshAddressText } from '../../../lib/model/ssh.ts';
import { fingerprintOf } from '../../../lib/support/ssh-keys.ts';
import { ForwardFailed, openSession, type SshLogin, type SshSession } from '../../../lib/support/ssh-session.ts';
import { type Dial, mayDial, recentDials, STEADY_WAIT_MS, waitAfterFailures } from './dials.ts';

const PING_MS = 1000;
const LOGIN_LIMIT_MS = 20_000;

interface Connection {
  session: SshSession;
  madeAt: number;
  channels: number;
  end: AbortController;
}

/** One user's login at one SSH server, made when it is first needed and again whenever it has been lost. */
export class SharedLogin {
  readonly #hop: SshHop;
  readonly #privateKey: string;
  readonly #jump: SharedLogin | undefined;
  /** Shared with every other login at this server. */
  readonly #dials: Dial[];
  readonly #closed = new AbortController();
  #connection: Connection | undefined;
  #connecting: Promise<Connection> | undefined;
  #failure: { error: unknown; count: number; time: number } | undefined;

  /** `jump` is the login at the server through which this one is reached. */
  constructor(hop: SshHop, privateKey: string, jump: SharedLogin | undefined, dials: Dial[]) {
    this.#hop = hop;
    this.#privateKey = privateKey;
    this.#jump = jump;
    this.#dials = dials;
  }

  /** A connection made by the server. With `isAsked` the owner is waiting, so earlier failures delay nothing. */
  async forward(host: string, port: number, isAsked: boolean): Promise<Duplex> {
    const earlier = this.#connection;
    try {
      return await this.#forwardOn(earlier ?? (await this.#connect(isAsked)), host, port);
    } catch (error) {
      // sshd reads authorized_keys at the login, so a destination that was permitted since then needs a new one.
      const mayBeStale = earlier && error instanceof ForwardFailed && error.isProhibited;
      if (!mayBeStale || (!isAsked && performance.now() - earlier.madeAt < STEADY_WAIT_MS)) throw error;
      const fresh = this.#connection !== earlier && this.#connection;
      return this.#forwardOn(fresh || (await this.#connect(isAsked)), host, port);
    }
  }

  close(): void {
    this.#closed.abort();
  }

  async #forwardOn(connection: Connection, host: string, port: number): Promise<Duplex> {
    connection.channels += 1;
    const done = (): void => {
      connection.channels -= 1;
      this.#endIfReplaced(connection);
    };
    try {
      return (await connection.session.forward(host, port)).once('close', done);
    } catch (error) {
      done();
      throw error;
    }
  }

  /** A connection that a newer one has replaced stays open for as long as it carries anything. */
  #endIfReplaced(connection: Connection | undefined): void {
    if (connection && connection !== this.#connection && connection.channels === 0) connection.end.abort();
  }

  #connect(isAsked: boolean): Promise<Connection> {
    this.#connecting ??= this.#dialIfAllowed(isAsked).finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  async #dialIfAllowed(isAsked: boolean): Promise<Connection> {
    const [now, failure] = [performance.now(), this.#failure];
    const isWaiting = !isAsked && failure && now - failure.time < waitAfterFailures(failure.count);
    if (isWaiting || !mayDial(this.#dials, isAsked, now)) {
      if (failure && !isAsked) throw failure.error;
      const problem = `The orchestrator has just dialled ${sshAddressText(this.#hop)} several times, and a firewall may lock it out for more.`;
      throw new EdgetideError('unavailable', problem, DIAL_LATER);
    }
    const dial = { time: now, isAsked };
    this.#dials.splice(0, Infinity, ...recentDials(this.#dials, now), dial);
    let hasDialled = true;
    const jump = this.#jump;
    const forward = (host: string, port: number): Promise<Duplex> =>
      (jump as SharedLogin).forward(host, port, isAsked).catch((error: unknown) => {
        // A jump host that is down or forbids it has sent this server nothing, and keeps a schedule of its own.
        hasDialled = error instanceof ForwardFailed && !error.isProhibited;
        throw error;
      });
    try {
      return await this.#logIn(jump && forward);
    } catch (error) {
      if (hasDialled) this.#failure = { error, count: (failure?.count ?? 0) + 1, time: now };
      else this.#dials.splice(0, Infinity, ...this.#dials.filter((each) => each !== dial));
      throw error;
    }
  }

  async #logIn(forward: SshSession['forward'] | undefined): Promise<Connection> {
    const end = new AbortController();
    const signal = AbortSignal.any([end.signal, this.#closed.signal]);
    const overdue = setTimeout(() => end.abort(new Error('no answer in time')), LOGIN_LIMIT_MS).unref();
    const through = forward && { forward: (host: string, port: number) => untilAborted(forward(host, port), signal) };
    const session = await openSession({ ...this.#credentials(), through, signal }).finally(() => clearTimeout(overdue));
    const [replaced, connection] = [this.#connection, { session, madeAt: performance.now(), channels: 0, end }];
    this.#connection = connection;
    this.#failure = undefined;
    this.#endIfReplaced(replaced);
    void session.closed.then(() => {
      end.abort();
      if (this.#connection === connection) this.#connection = undefined;
    });
    return connection;
  }

  #credentials(): SshLogin {
    const { hostKey, ...address } = this.#hop;
    const untried = [{ type: 'publickey', username: address.user, key: this.#privateKey } as const];
    return {
      address,
      knownKeys: [hostKey],
      pingMs: PING_MS,
      authenticate: () => untried.pop() ?? false,
      refusalRemedy: 'The orchestrator’s key may be missing from its authorized_keys.',
      checkKey(key: string): void {
        if (key === hostKey) return;
        const problem = `The host key of ${address.host} has changed, from ${fingerprintOf(hostKey)} to ${fingerprintOf(key)}.`;
        const remedy = 'Someone may be posing as it. If it was reinstalled, mend your known_hosts.';
        throw new EdgetideError('unauthorized', problem, remedy);
      },
    };
  }
}

/** Gives up on a connection without ending the login behind it, so that a slow login is there for the next caller. */
export function untilAborted(opening: Promise<Duplex>, signal: AbortSignal | undefined): Promise<Duplex> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(signal?.reason);
    if (signal?.aborted) giveUp();
    signal?.addEventListener('abort', giveUp, { once: true });
    opening.then((socket) => (signal?.aborted ? socket.destroy() : resolve(socket)), reject);
  });
}
