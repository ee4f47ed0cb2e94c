import { once } from 'node:events';
import { messageOf } from '../lib/model/errors.ts';
import type { PullProgress, RegistryAccess } from '../lib/model/image.ts';
import type { ImageSource } from '../lib/model/instance.ts';
import { SERVICE_DEFAULTS } from '../lib/model/service.ts';
import { pause, sleep, within } from '../lib/support/clock.ts';
import { withoutSecrets } from './configuration.ts';
import type { Driver, Traffic } from './drivers/driver.ts';
import { can, pausable, probeSource } from './drivers/driver.ts';
import { healthOf, mustRestart, type ProbeCount, untilReady } from './health.ts';
import { afterHealth, afterResult, type InstanceRecord, type Result, type Stage, withLastLog } from './lifecycle.ts';
import { answersOverHttp, type Prober, type ProbeTarget } from './probes.ts';
import { drain, ExitWatch, untilUnused } from './waits.ts';

const RETRY_MS = 1000;
const INGRESS_CHECK_MS = 20;
const PROGRESS_EVERY_MS = 1000;
const LOG_LINES_KEPT = 200;
const LOG_CHARACTERS_KEPT = 32_768;
// A failure must reach DNS quickly, with its log or without.
const LOG_WAIT_MS = 500;
// No client waits for the clean-up, which is the last chance to read the log.
const FINAL_LOG_WAIT_MS = 15_000;
const DISMISSED_STOP_SECONDS = 3;
// Without a reason, each abort would make an error and capture its stack, while clients wait for the next stage.
const STAGE_OVER = new DOMException('The stage is over.', 'AbortError');

/** What a supervisor needs of the host that its instance runs on. */
interface SupervisorHost extends Prober {
  driver: Driver;
  /** The fleet's DNS zone, once the agent has been told it. */
  zone(): string | undefined;
  /** Undefined where the runtime chooses. */
  chooseAddress(record: InstanceRecord): string | undefined;
  /** What the host must still be sent before the instance can take clients, as a sentence. */
  waitsFor(record: InstanceRecord): string | undefined;
  /** Resolves once clients can reach an instance that has passed a probe. Absent where they come straight to it. */
  admit?(record: InstanceRecord): Promise<void>;
  /** Resolves once clients that keep their connections have been told to go, if they must. */
  ttlRanOut(id: string): Promise<void>;
  /** Whether a draining instance has no client and can get none. Absent where clients come straight to it. */
  isUnused?(record: InstanceRecord): Promise<boolean>;
  /** Resolves once the requests that have ended here have been reported. */
  reportLastRequests(): Promise<void>;
  /** Resolves once the addresses of paused instances refuse connections, and no others do. */
  refusePaused(): Promise<void>;
  /** The last count, or undefined if they cannot be counted. */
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
  readonly #host: SupervisorHost;
  #running: Promise<void> = Promise.resolve();
  readonly #exit: ExitWatch;
  /** The last resume. The runtime may still be working on it when the instance has already answered. */
  #resumed: Promise<unknown> = Promise.resolve();
  /** It answered a probe as it was resumed, which need not be repeated before its admission. */
  #hasAnswered = false;
  readonly #dismissal: PromiseWithResolvers<void> = Promise.withResolvers();
  #isDismissed = false;

  constructor(record: InstanceRecord, host: SupervisorHost) {
    this.#record = record;
    this.#host = host;
    this.#exit = new ExitWatch(host.driver, record.id, host.clock);
    this.#halfBooted = record.stage === 'booting';
  }

  get record(): InstanceRecord {
    return this.#record;
  }

  get driver(): Driver {
    return this.#host.driver;
  }

  get launch(): ProbeTarget {
    const { id, address = '', spec, secrets } = this.#record;
    return { id, address, spec, secrets, zone: this.#host.zone(), from: probeSource(this.driver) };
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
    this.#host.commit(record, previous);
    this.#record = record;
    if (record.stage !== previous.stage) this.#interrupt.abort(STAGE_OVER);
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
        const next = afterResult(this.#record, result, this.#host.clock.now());
        if (!result.done && next === this.#record) throw new Error(result.reason);
        this.update(next);
      } catch (error) {
        this.#host.warn(`${this.#record.id} is stuck ${this.#record.stage}, and will try again: ${messageOf(error)}`);
        await pause(RETRY_MS, interrupt.signal, this.#host.clock);
      } finally {
        // Ends the probes, if an exit ended the stage.
        interrupt.abort(STAGE_OVER);
      }
    }
    this.#exit.close();
  }

  async #attempt(from: Stage, signal: AbortSignal): Promise<Result> {
    try {
      const began = this.#host.clock.monotonic();
      let outcome: { image?: ImageSource; pullMs?: number; isServing?: boolean } = {};
      if (from === 'pulling') outcome = { image: await this.#pull(signal) };
      else if (from === 'booting') outcome = { pullMs: await this.#boot(signal) };
      else if (from === 'resuming') outcome = { isServing: await this.#resume(signal) };
      else await this.#work(from, signal);
      return { from, done: true, took: this.#host.clock.monotonic() - began, ...outcome };
    } catch (error) {
      const reason = withoutSecrets(messageOf(error), this.#record.secrets);
      return { from, done: false, reason, lastLog: signal.aborted ? '' : await this.#lastLog() };
    }
  }

  #pull(signal: AbortSignal): Promise<ImageSource> {
    // Taken first, since a lookup that wakes the service may be answered with it before the pull is over.
    this.update({ ...this.#record, address: this.#record.address ?? this.#host.chooseAddress(this.#record) });
    let shownAt = -Infinity;
    const onProgress = (progress: PullProgress): void => {
      if (this.#host.clock.monotonic() - shownAt < PROGRESS_EVERY_MS) return;
      shownAt = this.#host.clock.monotonic();
      this.update({ ...this.#record, progress });
    };
    return this.driver.pull(this.#record.spec, signal, { access: this.#access, onProgress });
  }

  /** Resolves to the milliseconds that the boot spent on a pull, if any. */
  async #boot(signal: AbortSignal): Promise<number | undefined> {
    const access = this.#access;
    this.#access = undefined;
    if (this.#halfBooted) await this.#remove();
    signal.throwIfAborted();
    // Always awaited: a start that was abandoned could finish after its own clean-up.
    const placed = await this.driver.start(this.launch, { access, signal });
    if (!placed) return undefined;
    if (placed.address === undefined) return this.#exit.throwOnExit(signal);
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
        // With no wait before it, the admission shares the proxy's update that this stage has set off.
        if (!this.#record.standby && this.#host.waitsFor(this.#record) !== undefined) await this.#awaitIngress(signal);
        return this.#record.standby || this.#host.admit?.(this.#record);
      case 'ready':
        return Promise.race([this.#watchHealth(signal), this.#exit.throwOnExit(signal)]);
      case 'draining':
        return this.#drain(signal);
      case 'pausing':
        await Promise.all([this.#host.refusePaused(), this.#resumed]);
        return pausable(driver).pause(id);
      case 'warm':
        return this.#exit.throwOnExit(signal);
      case 'stopping':
      case 'cleaning':
        this.#exit.close();
        if (stage === 'cleaning') await this.#keepFinalLog(signal);
        await this.#resumed;
        return this.#remove();
      default:
        return once(signal, 'abort');
    }
  }

  async #drain(signal: AbortSignal): Promise<void> {
    const { clock, isUnused, ttlRanOut, reportLastRequests } = this.#host;
    const record = this.#record;
    const drained = drain(
      { readTraffic: () => this.#traffic(), afterTtl: () => ttlRanOut(record.id), clock },
      record,
      signal,
    );
    await (isUnused ? Promise.race([drained, untilUnused(() => isUnused(record), clock, signal)]) : drained);
    await reportLastRequests();
  }

  #probe(signal: AbortSignal): Promise<void> {
    const { id, spec, readyAt } = this.#record;
    const hasServed = readyAt !== undefined;
    // One that is taken back from draining may be busy with the clients that it still has.
    const seconds = Math.max(spec.startTimeout, hasServed ? this.#restartAfter : 0);
    const wait = { seconds, hasServed, onFault: (fault: string): void => this.#noteProbe(fault) };
    if (can(this.driver, 'postStart'))
      this.driver.postStart(id, signal).catch((error: unknown) => this.#host.warn(`${id}: ${messageOf(error)}`));
    return Promise.race([untilReady(this.#host, this.launch, wait, signal), this.#exit.throwOnExit(signal)]);
  }

  get #restartAfter(): number {
    return this.#record.spec.restartAfter ?? SERVICE_DEFAULTS.restartAfter;
  }

  /** Takes the instance out of rotation and back, and throws once it is to be replaced. */
  async #watchHealth(signal: AbortSignal): Promise<void> {
    const { id, unready } = this.#record;
    let wasVoid = false;
    for await (const [health, verdict] of healthOf(this.#host, () => this.launch, unready, this.probes, signal)) {
      if (verdict.kind === 'void' && !wasVoid) this.#host.warn(`${id} is left as it is, since ${verdict.fault}.`);
      wasVoid = verdict.kind === 'void';
      if (mustRestart(health, this.#restartAfter))
        throw new Error(`It failed every probe for ${this.#restartAfter} s: ${health.unready}.`);
      this.update(afterHealth(this.#record, health.unready));
    }
  }

  /** Without a `stopTimeout`, the driver uses its default. */
  async #remove(): Promise<void> {
    const { id, spec, stopTimeout = spec.stopTimeout } = this.#record;
    if (!this.#isDismissed) await Promise.race([this.driver.remove(id, stopTimeout), this.#dismissal.promise]);
    if (this.#isDismissed) await this.driver.remove(id, Math.min(stopTimeout ?? Infinity, DISMISSED_STOP_SECONDS));
  }

  /** It has no time limit: a first certificate can take long, and starting the instance again would not hasten it. */
  async #awaitIngress(signal: AbortSignal): Promise<void> {
    const waitsFor = (): string | undefined => this.#host.waitsFor(this.#record);
    const wait = async (): Promise<void> => {
      for (let reason = waitsFor(); reason !== undefined; reason = waitsFor()) {
        this.#noteProbe(reason);
        await sleep(INGRESS_CHECK_MS, signal, this.#host.clock);
      }
    };
    await Promise.race([wait(), this.#exit.throwOnExit(signal)]);
  }

  /**
   * Resolves to whether it already serves. A probe waits in the paused instance's socket, and is answered before the
   * runtime has done its bookkeeping.
   */
  async #resume(signal: AbortSignal): Promise<boolean> {
    const resumed = pausable(this.driver).resume(this.#record.id);
    this.#resumed = resumed.catch(() => undefined);
    await this.#host.refusePaused();
    const hasAnswered = (await Promise.race([answersOverHttp(this.#host, this.launch, signal), resumed])) === true;
    if (!hasAnswered) await resumed;
    const isServing = hasAnswered && !this.#host.admit;
    this.#hasAnswered = hasAnswered && !isServing;
    return isServing;
  }

  #noteProbe(probeFault: string): void {
    if (probeFault !== this.#record.probeFault) this.update({ ...this.#record, probeFault });
  }

  /** Prefers open connections to bytes, since a guest may send nothing for a while to a client that is still there. */
  async #traffic(): Promise<Traffic> {
    const traffic = await this.driver.traffic(this.launch);
    const connections = this.#host.openConnections(this.#record.id);
    // Where nothing can count them, someone may always be connected.
    if (!traffic) return { connections: connections ?? 1 };
    return 'bytes' in traffic && connections ? { connections } : traffic;
  }

  async #lastLog(isFinal = false): Promise<string> {
    const { id, secrets } = this.#record;
    const reading = this.driver.logs(id, LOG_LINES_KEPT, isFinal).catch(() => '');
    const log = await within(isFinal ? FINAL_LOG_WAIT_MS : LOG_WAIT_MS, reading, this.#host.clock);
    return withoutSecrets(log ?? '', secrets).slice(-LOG_CHARACTERS_KEPT);
  }

  /** On a busy host, the log that was read at the failure may have come late, or before its last lines. */
  async #keepFinalLog(signal: AbortSignal): Promise<void> {
    const log = await Promise.race([this.#lastLog(true), once(signal, 'abort').then(() => '')]);
    signal.throwIfAborted();
    this.update(withLastLog(this.#record, log));
  }
}
