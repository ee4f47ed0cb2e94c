import type { Duplex } from 'node:stream';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DIAL_LATER, type SshHop, sshAddressText } from '../../lib/model/ssh.ts';
import { fingerprintOf } from '../../lib/support/ssh-keys.ts';
import { ForwardFailed, openSession, type SshLogin, type SshSession } from '../../lib/support/ssh-session.ts';

/*
 * When an SSH server may be dialled. `ufw limit ssh` refuses an address's sixth connection in 30 s, and counts the
 * refused ones too, so whoever keeps dialling stays locked out. The owner's own `ssh` often comes from the same address.
 * Times are monotonic milliseconds.
 */

// The firewall's 30 s, and a margin for a packet's travel.
const WINDOW_MS = 31_000;
const MOST_DIALS = 5;
// This leaves two for the owner, which is what `host add` needs.
const MOST_AUTOMATIC_DIALS = 3;
const FIRST_WAITS_MS = [0, 2000, 10_000];
/** At this pace a window holds two dials, too few to keep a lock-out going. */
const STEADY_WAIT_MS = 16_000;
// Two orchestrators behind one address could keep a lock-out going between them, unless each is silent now and then.
const LONG_WAIT_MS = 35_000;
const FAILURES_PER_LONG_WAIT = 8;

export interface Dial {
  time: number;
  /** Set for a dial of `host add`. Its user has just logged in too, so it counts twice. */
  isByOwner: boolean;
}

/** The dials that still count against the server's limit. */
function recentDials(dials: readonly Dial[], now: number): Dial[] {
  return dials.filter(({ time }) => now - time < WINDOW_MS);
}

export function mayDial(dials: readonly Dial[], isByOwner: boolean, now: number): boolean {
  const all = recentDials([...dials, { time: now, isByOwner }], now);
  const automatic = all.filter((dial) => !dial.isByOwner).length;
  return automatic <= MOST_AUTOMATIC_DIALS && automatic + 2 * (all.length - automatic) <= MOST_DIALS;
}

/** How long to wait after so many failed logins in a row. */
export function waitAfterFailures(failures: number): number {
  if (failures > 0 && failures % FAILURES_PER_LONG_WAIT === 0) return LONG_WAIT_MS;
  return FIRST_WAITS_MS[failures] ?? STEADY_WAIT_MS;
}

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

  /** A connection made by the server. With `isByOwner` the owner is waiting, so earlier failures delay nothing. */
  async forward(host: string, port: number, isByOwner: boolean): Promise<Duplex> {
    const earlier = this.#connection;
    try {
      return await this.#forwardOn(earlier ?? (await this.#connect(isByOwner)), host, port);
    } catch (error) {
      // sshd reads authorized_keys at the login, so a destination that was permitted since then needs a new one.
      const mayBeStale = earlier && error instanceof ForwardFailed && error.isProhibited;
      if (!mayBeStale || (!isByOwner && performance.now() - earlier.madeAt < STEADY_WAIT_MS)) throw error;
      const fresh = this.#connection !== earlier && this.#connection;
      return this.#forwardOn(fresh || (await this.#connect(isByOwner)), host, port);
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

  #connect(isByOwner: boolean): Promise<Connection> {
    this.#connecting ??= this.#dialIfAllowed(isByOwner).finally(() => {
      this.#connecting = undefined;
    });
    return this.#connecting;
  }

  async #dialIfAllowed(isByOwner: boolean): Promise<Connection> {
    const [now, failure] = [performance.now(), this.#failure];
    const isWaiting = !isByOwner && failure && now - failure.time < waitAfterFailures(failure.count);
    if (isWaiting || !mayDial(this.#dials, isByOwner, now)) {
      if (failure && !isByOwner) throw failure.error;
      const problem = `The orchestrator has just dialled ${sshAddressText(this.#hop)} several times, and a firewall may lock it out for more.`;
      throw new EdgetideError('unavailable', problem, DIAL_LATER);
    }
    const dial = { time: now, isByOwner };
    this.#dials.splice(0, Infinity, ...recentDials(this.#dials, now), dial);
    let hasDialled = true;
    const jump = this.#jump;
    const forward = (host: string, port: number): Promise<Duplex> =>
      (jump as SharedLogin).forward(host, port, isByOwner).catch((error: unknown) => {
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
