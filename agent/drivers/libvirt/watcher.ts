import { type ChildProcess, spawn } from 'node:child_process';
import { addAbortListener } from 'node:events';
import type { Socket } from 'node:net';
import { linesOf } from '../../../lib/support/lines.ts';
import { PLAIN_ENV } from '../../system/program.ts';
import type { Virsh } from './virsh.ts';

// Events are quick but can be missed, as when libvirtd restarts, so the list of domains is checked as well.
const CHECK_EVERY_MS = 5000;
// `virsh event` ends by itself after this, so an agent that is killed leaves none behind.
const LISTEN_SECONDS = 60;

const ENDINGS: Record<string, string> = {
  Crashed: 'crashed',
  Failed: 'crashed',
  Shutdown: 'shut down',
  Destroyed: 'was destroyed',
};

/** Returns the words for the end of a paused domain that can never go on. */
type PausedEnding = (name: string) => Promise<string | undefined>;

/** Notices when domains end. A transient domain simply vanishes, so one `virsh event` listens for them all. */
export class DomainWatcher {
  readonly #virsh: Virsh;
  readonly #pausedEnding: PausedEnding | undefined;
  readonly #waiters = new Set<{ name: string; resolve(ending: string): void }>();
  #listener: ChildProcess | undefined;
  #timer: NodeJS.Timeout | undefined;
  #checking = false;
  #checkAgain = false;

  constructor(virsh: Virsh, pausedEnding?: PausedEnding) {
    this.#virsh = virsh;
    this.#pausedEnding = pausedEnding;
  }

  async ended(name: string, signal: AbortSignal): Promise<string> {
    signal.throwIfAborted();
    const waiter = { name, ...Promise.withResolvers<string>() };
    const aborting = addAbortListener(signal, () => waiter.reject(signal.reason));
    this.#waiters.add(waiter);
    void this.#check();
    return waiter.promise.finally(() => {
      aborting[Symbol.dispose]();
      this.#waiters.delete(waiter);
      if (this.#waiters.size === 0) clearTimeout(this.#timer);
    });
  }

  /** Called before a domain is created too, so that even an instant crash is heard with its cause. */
  listen(): void {
    if (this.#listener) return;
    const command = ['event', '--event', 'lifecycle', '--loop', '--timeout', `${LISTEN_SECONDS}`];
    const args = ['--connect', this.#virsh.uri, ...command];
    const listener = spawn('virsh', args, { env: PLAIN_ENV, stdio: ['ignore', 'pipe', 'ignore'] });
    const kill = (): boolean => listener.kill();
    this.#listener = listener;
    process.once('exit', kill);
    listener.on('error', () => undefined).unref();
    (listener.stdout as Socket).unref();
    listener.on('close', (code) => {
      process.off('exit', kill);
      this.#listener = undefined;
      if (code === 0 && this.#waiters.size > 0) void this.#check();
    });
    linesOf(listener.stdout).on('line', (line) => {
      const [, name, detail = ''] = /for domain '?([^':]+)'?: Stopped (\w+)/.exec(line) ?? [];
      for (const waiter of this.#waiters) if (waiter.name === name) waiter.resolve(ENDINGS[detail] ?? 'stopped');
      const paused = /for domain '?([^':]+)'?: Suspended/.exec(line)?.[1];
      if (paused) void this.#checkPaused(paused);
    });
  }

  async #checkPaused(name: string): Promise<void> {
    const waiters = [...this.#waiters].filter((waiter) => waiter.name === name);
    const ending = waiters.length > 0 && (await this.#pausedEnding?.(name));
    if (ending) for (const waiter of waiters) waiter.resolve(ending);
  }

  async #check(): Promise<void> {
    this.#checkAgain = this.#checking;
    if (this.#checking) return;
    this.#checking = true;
    clearTimeout(this.#timer);
    this.listen();
    // Only the present waiters are checked, since a domain that is awaited later may be newer than the list.
    const waiters = [...this.#waiters];
    // Domains outlive libvirtd, so its silence says nothing about them.
    const names = await this.#virsh.names().catch(() => undefined);
    for (const waiter of waiters) if (names && !names.has(waiter.name)) waiter.resolve('crashed or shut down');
    const paused = this.#pausedEnding && (await this.#virsh.names('--state-paused').catch(() => undefined));
    for (const name of paused ?? []) await this.#checkPaused(name);
    this.#checking = false;
    if (this.#waiters.size > 0) this.#timer = setTimeout(() => this.#check(), this.#checkAgain ? 0 : CHECK_EVERY_MS);
  }
}
