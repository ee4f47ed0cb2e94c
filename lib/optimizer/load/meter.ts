import type { Learned, LoadReport, Ration } from '../../model/load.ts';
import { busyOf, type Concurrency, ThroughputCurve } from './concurrency.ts';
import { Headway } from './headway.ts';

/** How long a request may wait for an instance, unless its service states a response time. */
const WAIT_MS = 1000;
// A response time that the work alone nearly uses up cannot be kept by any count.
const LEAST_WAIT_SHARE = 0.1;

/** What the owner and the build have settled. */
export interface Terms {
  /** The response time to keep. */
  responseMs?: number;
  /** From a command to a ready instance. */
  startMs: number;
}

export function allowedWaitMs({ responseMs }: Terms, serviceMs: number): number {
  return responseMs === undefined ? WAIT_MS : Math.max(responseMs - serviceMs, LEAST_WAIT_SHARE * responseMs);
}

/** What is going on at the instances of one service in one site. */
export interface Load {
  learned: Learned;
  ready: number;
  /** Requests at the instances or queued for them. */
  inFlight: number;
  queued: number;
  /** Arrivals a second, over the last few seconds and over about a minute. */
  rate: number;
  usualRate: number;
  /** Answers take too long, and may be waiting inside instances whose concurrency is not yet known. */
  isSuspect: boolean;
  /** The answers since the ready count last changed. */
  answeredAtCount: number;
  /** The highest count that has lately been known to be of use. */
  proven: number;
  /** How many instances' worth of CPU is in use. */
  cpu: number;
}

const RATE_MS = { recent: 8000, usual: 60_000 };
const FIT_EVERY_MS = 500;
const ANSWERS_KEPT = { work: 300, response: 10 };
// What the curve's own figure for the work counts as, beside new answers.
const FIRST_ANSWERS = 20;
const FULL = 0.9;
// Of the wait that is allowed, the part that a request may spend behind others at its instance.
const WAIT_AT_INSTANCE = 0.25;

/** A mean over about the last so many answers. */
class PerAnswer {
  readonly #kept: number;
  #sum = 0;
  #answered = 0;

  constructor(kept: number) {
    this.#kept = kept;
  }

  get mean(): number | undefined {
    return this.#answered > 0 ? this.#sum / this.#answered : undefined;
  }

  /** However many answers came in `spanMs`, they age the earlier ones no more than ten a second would. */
  add(sum: number, answered: number, spanMs: number): void {
    const kept = Math.exp(-Math.min(answered, Math.max(spanMs / 100, 1)) / this.#kept);
    this.#sum = this.#sum * kept + sum;
    this.#answered = this.#answered * kept + answered;
  }
}

interface HostLoad {
  inFlight: number;
  queued: number;
  busy: number;
  /** How many instances' worth of work is under way. */
  working: number;
  cpu: number;
}

/**
 * Follows hosts' reports on one release of a service in one site, and learns from them what an instance can do. Times
 * are monotonic.
 */
export class LoadMeter {
  readonly #curve = new ThroughputCurve();
  readonly #headway = new Headway();
  readonly #hosts = new Map<string, HostLoad>();
  #work = new PerAnswer(ANSWERS_KEPT.work);
  readonly #response = new PerAnswer(ANSWERS_KEPT.response);
  #concurrency: Concurrency = { least: 1 };
  #fittedAt = -Infinity;
  #readAt: number;
  readonly #since: number;
  /** Since the last reading. */
  #arrived = 0;
  #answered = 0;
  readonly #rates = { recent: 0, usual: 0 };
  #atCount = { ready: 0, answered: 0 };

  constructor(now: number) {
    this.#readAt = now;
    this.#since = now;
  }

  report(host: string, { spanMs, queued, instances }: LoadReport): void {
    const last = this.#hosts.get(host);
    const load = { inFlight: queued, queued, busy: 0, working: 0, cpu: last?.cpu ?? 0 };
    let [answered, work, served] = [0, 0, 0];
    for (const instance of instances) {
      const busy = busyOf(instance, spanMs);
      this.#curve.add(instance, spanMs);
      load.inFlight += instance.inFlight;
      load.busy += busy;
      load.working += Math.min(busy / (this.#concurrency.most ?? 1), 1);
      answered += instance.answered;
      work += Math.min(busy, this.#concurrency.most ?? Infinity) * spanMs;
      served += instance.servedMs ?? 0;
    }
    this.#hosts.set(host, load);
    this.#work.add(work, answered, spanMs);
    this.#response.add(served, answered, spanMs);
    this.#answered += answered;
    this.#arrived += answered + load.inFlight - (last?.inFlight ?? 0);
  }

  /** `cpu` is how many instances' worth the host's instances use. */
  reportCpu(host: string, cpu: number): void {
    this.#hosts.set(host, { inFlight: 0, queued: 0, busy: 0, working: 0, ...this.#hosts.get(host), cpu });
  }

  /** Forgets a host that no longer serves, or is out of touch. */
  forget(host: string): void {
    this.#hosts.delete(host);
  }

  get learned(): Learned {
    const { least, most } = this.#concurrency;
    const serviceMs = (most === undefined ? undefined : this.#work.mean) ?? this.#response.mean;
    const rate = most && serviceMs ? (1000 * most) / serviceMs : undefined;
    return { concurrency: most, handled: least, serviceMs, rate, ceiling: this.#headway.ceiling };
  }

  /** Returns how hosts should ration the requests, once it is known how many an instance works on. */
  ration(terms: Terms): Ration | undefined {
    const { concurrency, rate, serviceMs } = this.learned;
    if (!concurrency || !rate || !serviceMs) return undefined;
    const waitMs = allowedWaitMs(terms, serviceMs);
    const limit = Math.floor(concurrency + (rate * waitMs * WAIT_AT_INSTANCE) / 1000);
    return { limit, patienceMs: 5000 + 3 * terms.startMs + 2 * serviceMs };
  }

  /** Takes in the reports since the last reading. */
  read(ready: number, terms: Terms, now: number): Load {
    const spanMs = now - this.#readAt;
    const total = { inFlight: 0, queued: 0, busy: 0, working: 0, cpu: 0 };
    for (const host of this.#hosts.values()) {
      total.inFlight += host.inFlight;
      total.queued += host.queued;
      total.busy += host.busy;
      total.working += host.working;
      total.cpu += host.cpu;
    }
    if (now - this.#fittedAt >= FIT_EVERY_MS && total.busy > 0) this.#fit(now);
    const { least, most } = this.#concurrency;
    const level = Math.min(total.busy / Math.max(ready, 1), most ?? Infinity);
    const isSlow = (this.#response.mean ?? 0) > (terms.responseMs ?? WAIT_MS);
    const isSuspect = isSlow && level > 2 * least;
    const working = Math.max(total.working, total.cpu);
    const isFull = (most === undefined ? total.cpu : working) >= FULL * ready;
    const isOverloaded = total.queued > 0 || isFull || isSuspect;
    const stretch = { seconds: spanMs / 1000, instanceSeconds: (working * spanMs) / 1000, answered: this.#answered };
    if (isOverloaded) this.#headway.overloaded(stretch, now);
    else this.#headway.coping(ready, now);

    const answered = this.#atCount.ready === ready ? this.#atCount.answered + this.#answered : 0;
    this.#atCount = { ready, answered };
    const [rate, usualRate] = [this.#rate('recent', spanMs, now), this.#rate('usual', spanMs, now)];
    [this.#readAt, this.#arrived, this.#answered] = [now, 0, 0];
    const { inFlight, queued, cpu } = total;
    const { proven } = this.#headway;
    return {
      learned: this.learned,
      ready,
      inFlight,
      queued,
      rate,
      usualRate,
      isSuspect,
      answeredAtCount: answered,
      proven,
      cpu,
    };
  }

  #fit(now: number): void {
    const concurrency = this.#curve.fit();
    // The work was measured against the old figure.
    if (concurrency.most !== undefined && concurrency.most !== this.#concurrency.most) {
      this.#work = new PerAnswer(ANSWERS_KEPT.work);
      this.#work.add(FIRST_ANSWERS * this.#curve.workMs(concurrency.most), FIRST_ANSWERS, 0);
    }
    [this.#concurrency, this.#fittedAt] = [concurrency, now];
  }

  #rate(kind: keyof typeof RATE_MS, spanMs: number, now: number): number {
    const overMs = RATE_MS[kind];
    this.#rates[kind] = Math.max(this.#rates[kind] * Math.exp(-spanMs / overMs) + this.#arrived, 0);
    // A new meter has counted for less than the whole time.
    const countedMs = overMs * (1 - Math.exp(-Math.max(now - this.#since, RATE_MS.recent) / overMs));
    return (1000 * this.#rates[kind]) / countedMs;
  }
}
