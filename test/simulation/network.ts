import { type Clock, ScopedClock } from '../../lib/support/clock.ts';
import type { Random } from './random.ts';
import type { Trace } from './trace.ts';

const RETRANSMIT_MS = 250;
const UNRELIABLE = { loss: 0.15, repeat: 0.2, delay: 0.2, longestDelayMs: 3000, reset: 0.03 };

/** One run of a program on a machine. When it ends, its timers stop and nothing more reaches it. */
export class Process {
  readonly machine: string;
  readonly clock: ScopedClock;
  readonly startedAt: number;
  isAlive = true;
  /** By machine, when a stream last brought a message from there. */
  readonly heardAt = new Map<string, number>();
  readonly connections = new Set<Connection>();

  constructor(machine: string, clock: Clock) {
    this.machine = machine;
    this.clock = new ScopedClock(clock);
    this.startedAt = clock.monotonic();
  }

  end(): void {
    this.isAlive = false;
    this.clock.stop();
    for (const connection of this.connections) connection.closeFrom(this);
  }
}

/** Carries messages between machines. It can cut two apart, and lose, repeat, delay and reorder one machine's. */
export class Network {
  readonly clock: Clock;
  readonly random: Random;
  readonly trace: Trace;
  readonly unreliable = new Set<string>();
  readonly poweredOff = new Set<string>();
  /** Each is two names, in either order, with a space between them. */
  readonly cuts = new Set<string>();

  constructor(clock: Clock, random: Random, trace: Trace) {
    this.clock = clock;
    this.random = random;
    this.trace = trace;
  }

  reaches(a: string, b: string): boolean {
    const { cuts, poweredOff } = this;
    return !poweredOff.has(a) && !poweredOff.has(b) && !cuts.has(`${a} ${b}`) && !cuts.has(`${b} ${a}`);
  }

  /** Whether this kind of mishap strikes a message between the two. */
  strikes(mishap: 'loss' | 'repeat' | 'delay' | 'reset', a: string, b: string): boolean {
    const isStruck = (this.unreliable.has(a) || this.unreliable.has(b)) && this.random.chance(UNRELIABLE[mishap]);
    if (isStruck) this.trace.count(`message ${mishap}`);
    return isStruck;
  }

  latency(a: string, b: string): number {
    return this.random.between(1, this.strikes('delay', a, b) ? UNRELIABLE.longestDelayMs : 8);
  }

  /** A request may be served though its sender has given up, or has died. */
  request<Answer>(
    from: Process,
    to: string,
    { limitMs, timedOut, mayRepeat }: { limitMs: number; timedOut(): Error; mayRepeat?: boolean },
    serve: () => Promise<Answer>,
  ): Promise<Answer> {
    return new Promise((resolve, reject) => {
      const cancel = from.clock.after(limitMs, () => reject(timedOut()));
      const replyWith = (settle) => (outcome) =>
        this.#send(to, from.machine, () => {
          cancel();
          if (from.isAlive) settle(outcome);
        });
      const deliver = () => this.#send(from.machine, to, () => serve().then(replyWith(resolve), replyWith(reject)));
      deliver();
      if (mayRepeat && this.strikes('repeat', from.machine, to))
        this.clock.after(this.random.between(1, 5000), deliver);
    });
  }

  #send(from: string, to: string, deliver: () => void): void {
    if (this.strikes('loss', from, to)) return;
    const attempt = () => {
      if (this.reaches(from, to)) deliver();
      // The kernel sends it again for a while, so some arrive after a short partition.
      else if (this.random.chance(0.9)) this.clock.after(RETRANSMIT_MS, attempt);
    };
    this.clock.after(this.latency(from, to), attempt);
  }
}

/** A stream from a server to a client, in order and without gaps, as TCP gives. A partition holds it up. */
export class Connection {
  readonly #network: Network;
  readonly #client: Process;
  readonly #server: string;
  readonly #serverClosed = new AbortController();
  /** On their way to the client. An error ends the stream. */
  readonly #inFlight: (string | Error)[] = [];
  readonly #arrived: (string | Error)[] = [];
  #wake: (() => void) | undefined;
  #isClientClosed = false;
  #hasDelivered = false;

  constructor(network: Network, client: Process, server: string) {
    this.#network = network;
    this.#client = client;
    this.#server = server;
  }

  /** Whether the client has got all that the server has sent, and is still listening. */
  get isCaughtUp(): boolean {
    const isOpen = !this.#isClientClosed && !this.closed.aborted;
    return isOpen && this.#hasDelivered && this.#inFlight.length === 0;
  }

  /** The client's end. `accept` runs on the server, and may refuse by throwing. */
  async *read(signal: AbortSignal, accept: (connection: Connection) => Promise<void>): AsyncGenerator<unknown> {
    const wake = () => this.#wake?.();
    signal.addEventListener('abort', wake);
    this.#client.connections.add(this);
    this.#whenReachable(() => this.#isClientClosed || accept(this).catch((error) => this.close(error)));
    try {
      for (;;) {
        signal.throwIfAborted();
        const message = this.#arrived.shift();
        if (message instanceof Error) throw message;
        if (message) yield JSON.parse(message);
        else await new Promise<void>((resolve) => (this.#wake = resolve));
      }
    } finally {
      signal.removeEventListener('abort', wake);
      this.closeFrom(this.#client);
    }
  }

  get closed(): AbortSignal {
    return this.#serverClosed.signal;
  }

  send(message: unknown): void {
    if (this.closed.aborted) return;
    if (this.#network.strikes('reset', this.#server, this.#client.machine)) this.close();
    else this.#post(JSON.stringify(message));
  }

  /** The server's end. */
  close = (error = new Error('The connection was reset.')): void => {
    if (this.closed.aborted) return;
    this.#post(error);
    this.#serverClosed.abort(error);
  };

  closeFrom(process: Process): void {
    process.connections.delete(this);
    if (process !== this.#client) {
      // A process that has died runs no listener, so only the client learns of it.
      this.#post(new Error('The connection was reset.'));
    } else if (!this.#isClientClosed) {
      this.#isClientClosed = true;
      this.#whenReachable(() => this.#serverClosed.abort('closed'));
    }
  }

  #post(message: string | Error): void {
    if (this.#isClientClosed || this.#inFlight.push(message) > 1) return;
    this.#whenReachable(() => {
      this.#arrived.push(...this.#inFlight.splice(0));
      if (!this.#client.isAlive || this.#isClientClosed) return;
      this.#hasDelivered = true;
      if (typeof this.#arrived[0] === 'string') this.#client.heardAt.set(this.#server, this.#network.clock.monotonic());
      this.#wake?.();
    });
  }

  #whenReachable(job: () => unknown): void {
    const [network, client] = [this.#network, this.#client.machine];
    const attempt = () => (network.reaches(client, this.#server) ? job() : network.clock.after(RETRANSMIT_MS, attempt));
    network.clock.after(network.latency(client, this.#server), attempt);
  }
}
