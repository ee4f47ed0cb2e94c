import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { messageOf } from '../lib/model/errors.ts';
import { DEFAULT_SITE } from '../lib/model/events.ts';
import { pause } from '../lib/support/clock.ts';
import { listenError } from '../lib/support/listen.ts';
import { programPath } from '../lib/support/paths.ts';
import { startThread } from '../lib/support/threads.ts';
import { LookupCounter, SharedCounters } from './lookup-counter.ts';
import type { LimitedReplies } from './rate-limiter.ts';
import type { DnsSettings } from './settings.ts';
import { AmendedTable, countedAs, type DnsPatch, type DnsSite, type DnsTable } from './table.ts';
import {
  type Command,
  LIMITED,
  type NumberedCommand,
  type Report,
  type SharedState,
  SIGNAL,
  sharedState,
  type ThreadData,
} from './thread-protocol.ts';

/** One worker thread, from its start to its exit. */
class ServerThread {
  /** Resolves to the port. */
  readonly listening: Promise<number>;
  /** Resolves to the reason, once the thread has ended and its port is free. */
  readonly ended: Promise<string>;
  readonly #commands: MessagePort;
  readonly #signals: Int32Array;

  constructor(settings: DnsSettings, shared: SharedState, onHeld: (name: string) => void) {
    const { port1, port2 } = new MessageChannel();
    this.#commands = port1;
    this.#signals = shared.signals;
    const workerData: ThreadData = { ...shared, settings, commands: port2 };
    const worker = startThread(programPath('dns-lb/name-server-worker'), { workerData, transferList: [port2] });

    const listening = Promise.withResolvers<number>();
    let failure: unknown = new Error('its thread was ended');
    worker.on('message', (report: Report) => {
      if (report.type === 'held') onHeld(report.name);
      else if (report.type === 'listening') listening.resolve(report.port);
      else failure = Object.assign(new Error(report.message), { code: report.code });
    });
    worker.on('error', (error) => {
      failure = error;
    });
    this.listening = listening.promise;
    this.ended = new Promise((resolve) => {
      worker.on('exit', () => {
        Atomics.store(shared.signals, SIGNAL.serving, 0);
        listening.reject(failure);
        resolve(messageOf(failure));
      });
    });
  }

  /** The number that the next command will have. Numbers carry on from one thread to the next. */
  get nextCommand(): number {
    return Atomics.load(this.#signals, SIGNAL.sent) + 1;
  }

  /** The thread applies the command before it answers another query. */
  send(command: Command): void {
    const number = this.nextCommand;
    this.#commands.postMessage({ number, command } satisfies NumberedCommand);
    Atomics.store(this.#signals, SIGNAL.sent, number);
  }
}

/** The least time between two starts of the thread, so that one which dies at once does not spin. */
const RESTART_MS = 1000;

function countedNames(names: readonly string[], sites: readonly DnsSite[]): string[] {
  return sites.length === 0 ? [...names] : sites.flatMap((site) => names.map((name) => countedAs(name, site.name)));
}

/** The authoritative server for one zone, on UDP and TCP, in a thread of its own. */
export class NameServer {
  /** Called when a lookup begins to wait for an address. It has been counted. */
  onHeld: ((name: string) => void) | undefined;
  /** Called when the thread has died, or cannot be started again. It is retried until the server is closed. */
  onFault: ((problem: string) => void) | undefined;
  readonly #table = new AmendedTable();
  readonly #shared = sharedState();
  readonly #counters = new SharedCounters();
  readonly #counts = new LookupCounter();
  readonly #recent = new LookupCounter();
  readonly #closing = new AbortController();
  #settings: DnsSettings;
  #thread: ServerThread | undefined;
  #supervised: Promise<void> | undefined;
  #interrupted = false;

  private constructor(settings: DnsSettings) {
    this.#settings = settings;
  }

  /** Binds both protocols or neither. */
  static async listen(settings: DnsSettings, table: DnsTable): Promise<NameServer> {
    const server = new NameServer(settings);
    server.setTable(table);
    server.#settings = { ...settings, port: await server.#start() };
    server.#supervised = server.#supervise();
    return server;
  }

  get port(): number {
    return this.#settings.port;
  }

  /** False between the death of a thread and its replacement. */
  get serving(): boolean {
    return Atomics.load(this.#shared.signals, SIGNAL.serving) === 1;
  }

  /** Replies that the rate limit has truncated or withheld, since the server started. */
  get limited(): LimitedReplies {
    const { limited } = this.#shared;
    return { slipped: limited[LIMITED.slip] ?? 0, dropped: limited[LIMITED.drop] ?? 0 };
  }

  /** Applies to the very next query. Rotation and counts carry on. */
  amend(patch: DnsPatch): void {
    const former = this.#table.sites;
    this.#table.amend(patch);
    if (!this.#thread) return;
    const { sites } = this.#table;
    const counted = countedNames(patch.names, sites);
    const isGone = ({ name }: DnsSite): boolean => name !== DEFAULT_SITE && !sites.some((site) => site.name === name);
    const gone = patch.sites ? former.filter(isGone) : [];
    const retired = countedNames(patch.removed, former).concat(gone.length > 0 ? countedNames(patch.names, gone) : []);
    this.#counters.retire(retired, this.#thread.nextCommand);
    this.#thread.send({ type: 'amend', patch, retired, counters: this.#counters.of(counted) });
  }

  setTable(table: DnsTable): void {
    this.amend(this.#table.patchTo(table));
  }

  /** Changes the zone, the TTL, the rate limit and the server's name. Another address or port needs another server. */
  configure(settings: DnsSettings): void {
    this.#settings = { ...settings, address: this.#settings.address, port: this.port };
    this.#thread?.send({ type: 'configure', settings });
  }

  /** Returns and resets the lookups by name and site (see `countedAs`). A name with none is absent. */
  takeCounts(): Record<string, number> {
    this.#drain();
    return this.#counts.take();
  }

  /** Like `takeCounts`, with a count of its own, for a reader that asks more often. */
  takeRecent(): Record<string, number> {
    this.#drain();
    return this.#recent.take();
  }

  /** Whether lookups may have gone unanswered, and so uncounted, since the last call. */
  takeInterrupted(): boolean {
    const down = !this.serving;
    const interrupted = this.#interrupted || down;
    this.#interrupted = down;
    return interrupted;
  }

  /** Also ends open TCP connections, so the port can be bound again at once. */
  async close(): Promise<void> {
    this.#closing.abort();
    this.#thread?.send({ type: 'close' });
    await this.#supervised;
  }

  #drain(): void {
    this.#counters.drain([this.#counts, this.#recent], Atomics.load(this.#shared.signals, SIGNAL.applied));
  }

  async #start(): Promise<number> {
    const { address, port } = this.#settings;
    try {
      this.#thread = new ServerThread(this.#settings, this.#shared, (name) => this.onHeld?.(name));
      this.setTable(this.#table.whole());
      return await this.#thread.listening;
    } catch (error) {
      const setting = '--dns-port, or in the balancer node';
      throw listenError(error, { who: 'The name server', address, port, setting });
    }
  }

  async #supervise(): Promise<void> {
    const { signal } = this.#closing;
    let [startedAt, running, lastProblem] = [Number.NEGATIVE_INFINITY, true, ''];
    for (;;) {
      const reason = await this.#thread?.ended;
      if (signal.aborted) return;
      this.#interrupted = true;
      if (running)
        this.onFault?.(`The name server on port ${this.port} stopped: ${reason}. It is being started again.`);
      await pause(Math.max(0, startedAt + RESTART_MS - performance.now()), signal);
      if (signal.aborted) return;

      startedAt = performance.now();
      const problem = await this.#start().then(() => '', messageOf);
      if (problem && problem !== lastProblem) this.onFault?.(problem);
      [running, lastProblem] = [!problem, problem];
    }
  }
}
