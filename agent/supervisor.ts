import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../lib/model/errors.ts';
import type { PullProgress, RegistryAccess } from '../lib/model/image.ts';
import type { ImageSource } from '../lib/model/instance.ts';
import { SERVICE_DEFAULTS } from '../lib/model/service.ts';
import { pause } from '../lib/support/clock.ts';
import { withoutSecrets } from './configuration.ts';
import { drain } from './drain.ts';
import type { Driver, Traffic } from './drivers/driver.ts';
import { can, pausable, probeSource } from './drivers/driver.ts';
import { ExitWatch } from './exit-watch.ts';
import { mustRestart } from './health.ts';
import { afterHealth, afterResult, type InstanceRecord, type Result, type Stage } from './lifecycle.ts';
import { answersOverHttp, healthOf, type ProbeCount, type ProbeTarget, untilReady } from './probes.ts';

const RETRY_MS = 1000;
const FRONT_CHECK_MS = 20;
const PROGRESS_EVERY_MS = 1000;
const LOG_LINES_KEPT = 200;
const LOG_LINES_IN_REASON = 5;
// A failure must reach DNS quickly, with its log or without.
const LOG_WAIT_MS = 500;
const DISMISSED_STOP_SECONDS = 3;

export interface Surroundings {
  driver: Driver;
  /** The fleet's, once the agent has been told it. */
  zone?(): string | undefined;
  /** Undefined where the runtime chooses. */
  chooseAddress(record: InstanceRecord): string | undefined;
  /** What its host must still be sent before it can take clients, as a sentence. */
  lacks(record: InstanceRecord): string | undefined;
  /** Resolves once clients can reach an instance that has passed a probe. */
  admit(record: InstanceRecord): Promise<void>;
  /** Resolves once clients that keep their connections have been told to go, if they must. */
  ttlRanOut(id: string): Promise<void>;
  /** Resolves once the addresses of paused instances refuse connections, and no others do. */
  refusePaused(): Promise<void>;
  /** As last counted, if they can be. */
  openConnections(id: string): number | undefined;
  /** Stores and announces a change. If it throws, the change has not happened. */
  commit(record: InstanceRecord, previous: InstanceRecord): void;
  warn(message: string): void;
}

/** Does the work of one instance's stages, one at a time, until it is gone. */
export class Supervisor {
  readonly probes: ProbeCount = { begun: 0, ended: 0 };
  #record: InstanceRecord;
  #interrupt = new AbortController();
  #released = false;
  /** A restart of the agent cut its boot short, which may have left half an instance. */
  readonly #halfBooted: boolean;
  #access: RegistryAccess | undefined;
  readonly #around: Surroundings;
  #running: Promise<void> = Promise.resolve();
  readonly #exit: ExitWatch;
  /** The runtime may still be at it when the instance has already answered. */
  #resumed: Promise<unknown> = Promise.resolve();
  /** It answered a probe as it was resumed, which the stage that follows need not repeat. */
  #hasAnswered = false;
  readonly #dismissal: PromiseWithResolvers<void> = Promise.withResolvers();
  #isDismissed = false;

  constructor(record: InstanceRecord, around: Surroundings) {
    this.#record = record;
    this.#around = around;
    this.#exit = new ExitWatch(around.driver, record.id);
    this.#halfBooted = record.stage === 'booting';
  }

  get record(): InstanceRecord {
    return this.#record;
  }

  get driver(): Driver {
    return this.#around.driver;
  }

  get launch(): ProbeTarget {
    const { id, address = '', spec, secrets } = this.#record;
    return { id, address, spec, secrets, zone: this.#around.zone?.(), from: probeSource(this.driver) };
  }

  /** Resolves when the instance is gone, or has been released. */
  get finished(): Promise<void> {
    return this.#running;
  }

  /** `access` is kept in memory, and only until the boot begins. */
  start(access?: RegistryAccess): void {
    this.#access = access;
    this.#running = this.#run();
  }

  update(record: InstanceRecord): void {
    const previous = this.#record;
    if (record === previous) return;
    this.#around.commit(record, previous);
    this.#record = record;
    if (record.stage !== previous.stage) this.#interrupt.abort();
  }

  async logs(lines: number): Promise<string> {
    const { id, lastLog, secrets } = this.#record;
    const kept = lastLog?.split(/(?<=\n)/).slice(-lines);
    return kept?.join('') ?? withoutSecrets(await this.driver.logs(id, lines), secrets);
  }

  /** Stops looking after the instance, and leaves it running. */
  release(): void {
    this.#released = true;
    this.#interrupt.abort();
  }

  /** Removes the instance with no draining and little time to stop, for an agent that takes all with it as it closes. */
  dismiss(): void {
    this.#isDismissed = true;
    this.#dismissal.resolve();
    this.update({ ...this.#record, stage: 'stopping' });
  }

  async #run(): Promise<void> {
    while (this.#record.stage !== 'gone' && !this.#released) {
      const interrupt = new AbortController();
      this.#interrupt = interrupt;
      try {
        const result = await this.#attempt(this.#record.stage, interrupt.signal);
        if (interrupt.signal.aborted) continue;
        const next = afterResult(this.#record, result, Date.now());
        if (!result.done && next === this.#record) throw new Error(result.reason);
        this.update(next);
      } catch (error) {
        this.#around.warn(`${this.#record.id} is stuck ${this.#record.stage}, and will try again: ${messageOf(error)}`);
        await pause(RETRY_MS, interrupt.signal);
      } finally {
        // Ends the probes, if an exit ended the stage.
        interrupt.abort();
      }
    }
    this.#exit.close();
  }

  async #attempt(from: Stage, signal: AbortSignal): Promise<Result> {
    try {
      const began = performance.now();
      let outcome: { image?: ImageSource; pullMs?: number } = {};
      if (from === 'pulling') outcome = { image: await this.#pull(signal) };
      else if (from === 'booting') outcome = { pullMs: await this.#boot(signal) };
      else await this.#work(from, signal);
      return { from, done: true, took: performance.now() - began, ...outcome };
    } catch (error) {
      const cause = withoutSecrets(messageOf(error), this.#record.secrets);
      const lastLog = signal.aborted ? '' : await this.#lastLog();
      const lines = lastLog.replaceAll('\0', '').trim().split('\n').slice(-LOG_LINES_IN_REASON).join(' | ').slice(-600);
      return { from, done: false, reason: `${cause}${lines && ` Last output: ${lines}`}`, lastLog };
    }
  }

  #pull(signal: AbortSignal): Promise<ImageSource> {
    // Taken first, since a lookup that wakes the service may be answered with it before the pull is over.
    this.update({ ...this.#record, address: this.#record.address ?? this.#around.chooseAddress(this.#record) });
    let shownAt = -Infinity;
    const onProgress = (progress: PullProgress): void => {
      if (performance.now() - shownAt < PROGRESS_EVERY_MS) return;
      shownAt = performance.now();
      this.update({ ...this.#record, progress });
    };
    return this.driver.pull(this.#record.spec, signal, { access: this.#access, onProgress });
  }

  /** Resolves to the milliseconds of it that went on a pull, if any did. */
  async #boot(signal: AbortSignal): Promise<number | undefined> {
    const access = this.#access;
    this.#access = undefined;
    if (this.#halfBooted) await this.#remove();
    signal.throwIfAborted();
    // Always awaited: a start that was abandoned could finish after its own clean-up.
    const placed = await this.driver.start(this.launch, { access, signal });
    if (!placed) return undefined;
    if (placed.address === undefined) return this.#exit.crash(signal);
    this.update({ ...this.#record, address: placed.address });
    return placed.pullMs;
  }

  async #work(stage: Stage, signal: AbortSignal): Promise<unknown> {
    const { driver } = this;
    const { id } = this.#record;
    switch (stage) {
      case 'probing':
        if (this.#hasAnswered) this.#hasAnswered = false;
        else await this.#probe(signal);
        if (!this.#record.standby) await this.#awaitFront(signal);
        return this.#record.standby || this.#around.admit(this.#record);
      case 'ready':
        return Promise.race([this.#watchHealth(signal), this.#exit.crash(signal)]);
      case 'draining':
        return drain(
          () => this.#traffic(),
          this.#record,
          signal,
          () => this.#around.ttlRanOut(id),
        );
      case 'pausing':
        await Promise.all([this.#around.refusePaused(), this.#resumed]);
        return pausable(driver).pause(id);
      case 'warm':
        return this.#exit.crash(signal);
      case 'resuming':
        return this.#resume(signal);
      case 'stopping':
      case 'cleaning':
        this.#exit.close();
        await this.#resumed;
        return this.#remove();
      default:
        return once(signal, 'abort');
    }
  }

  #probe(signal: AbortSignal): Promise<void> {
    const { id, spec, readyAt } = this.#record;
    const hasServed = readyAt !== undefined;
    // One that is taken back from draining may be busy with the clients that it still has.
    const seconds = Math.max(spec.startTimeout, hasServed ? this.#restartAfter : 0);
    const wait = { seconds, hasServed, onFault: (fault: string): void => this.#noteProbe(fault) };
    if (can(this.driver, 'postStart'))
      this.driver.postStart(id, signal).catch((error: unknown) => this.#around.warn(`${id}: ${messageOf(error)}`));
    return Promise.race([untilReady(this.launch, wait, signal), this.#exit.crash(signal)]);
  }

  get #restartAfter(): number {
    return this.#record.spec.restartAfter ?? SERVICE_DEFAULTS.restartAfter;
  }

  /** Takes the instance out of rotation and back, and throws once it is to be replaced. */
  async #watchHealth(signal: AbortSignal): Promise<void> {
    const { id, unready } = this.#record;
    let wasVoid = false;
    for await (const [health, verdict] of healthOf(() => this.launch, unready, this.probes, signal)) {
      if (verdict.kind === 'void' && !wasVoid) this.#around.warn(`${id} is left as it is, since ${verdict.fault}.`);
      wasVoid = verdict.kind === 'void';
      if (mustRestart(health, this.#restartAfter))
        throw new Error(`It failed every probe for ${this.#restartAfter} s: ${health.unready}.`);
      this.update(afterHealth(this.#record, health.unready));
    }
  }

  /** With no `stopTimeout` from the owner, the driver has the default. */
  async #remove(): Promise<void> {
    const { id, spec, stopTimeout = spec.stopTimeout } = this.#record;
    if (!this.#isDismissed) await Promise.race([this.driver.remove(id, stopTimeout), this.#dismissal.promise]);
    if (this.#isDismissed) await this.driver.remove(id, Math.min(stopTimeout ?? Infinity, DISMISSED_STOP_SECONDS));
  }

  /** With no time limit: a first certificate can take long, and starting the instance again would not hasten it. */
  async #awaitFront(signal: AbortSignal): Promise<void> {
    const lacks = (): string | undefined => this.#around.lacks(this.#record);
    if (lacks() === undefined) return;
    const wait = async (): Promise<void> => {
      for (let lack = lacks(); lack !== undefined; lack = lacks()) {
        this.#noteProbe(lack);
        await sleep(FRONT_CHECK_MS, undefined, { signal });
      }
    };
    await Promise.race([wait(), this.#exit.crash(signal)]);
  }

  /** A probe waits in the paused instance's socket, and is answered before the runtime has done its bookkeeping. */
  async #resume(signal: AbortSignal): Promise<void> {
    const resumed = pausable(this.driver).resume(this.#record.id);
    this.#resumed = resumed.catch(() => undefined);
    await this.#around.refusePaused();
    this.#hasAnswered = (await Promise.race([answersOverHttp(this.launch, signal), resumed])) === true;
    if (!this.#hasAnswered) await resumed;
  }

  #noteProbe(probeFault: string): void {
    if (probeFault !== this.#record.probeFault) this.update({ ...this.#record, probeFault });
  }

  /** A guest may send nothing for a while to a client that is still there. */
  async #traffic(): Promise<Traffic> {
    const traffic = await this.driver.traffic(this.launch);
    const connections = this.#around.openConnections(this.#record.id);
    // Where nothing can count them, someone may always be connected.
    if (!traffic) return { connections: connections ?? 1 };
    return 'bytes' in traffic && connections ? { connections } : traffic;
  }

  async #lastLog(): Promise<string> {
    const log = this.logs(LOG_LINES_KEPT).catch(() => '');
    return (await Promise.race([log, sleep(LOG_WAIT_MS, '', { ref: false })])).slice(-32_768);
  }
}
