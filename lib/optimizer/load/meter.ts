import type { Learned, LoadReport, Ration } from '../../model/load.ts';
import { type Concurrency, ThroughputCurve } from './concurrency.ts';
import { ANSWERS, Headway } from './headway.ts';
import { busyOf, type Held, heldBy, NOTHING_HELD, occupiedMsOf, SHORT_MS, WELL_OVER, withLikelyStart } from './held.ts';
import { Arrivals, PerAnswer } from './means.ts';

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
  /** Those of them that more instances are any use to. */
  backlog: number;
  queued: number;
  /** Arrivals a second, over the last few seconds and over about a minute. */
  rate: number;
  usualRate: number;
  /** The requests that the latest arrivals would keep in flight, if none had to wait. */
  offered: number;
  /** Answers are slow, and the evidence at this count has not shown whether they wait inside the instances. */
  isSuspect: boolean;
  /** The most instances that are worth having, by what earlier rises in the count have done. */
  mostOfUse: number;
  /** How many instances' worth of CPU is in use. */
  cpu: number;
}

const FIT_EVERY_MS = 500;
const ANSWERS_KEPT = { work: 300, response: 10 };
// What the curve's own figure for the work counts as, beside new answers. As a batch of short requests begins, every
// instance has work and no answer yet, which would outweigh a few answers.
const FIRST_ANSWERS = { short: 150, long: 20 };
// A trial waits for little evidence if answers are falling far behind, or one or two instances give little to compare.
const ANSWERS_FOR_TRIAL = { urgent: 6, usual: 100 };
// Even then it waits this long for enough answers to judge it against.
const WAIT_TO_JUDGE_MS = 3000;
// In times the usual work.
const LONGEST_ANSWER = 50;
const FULL = 0.9;
// Of the wait that is allowed, the part that a request may spend behind others at its instance.
const WAIT_AT_INSTANCE = 0.25;

/** `occupied` is how many instances hold a request. */
type Totals = Record<'inFlight' | 'backlog' | 'queued' | 'busy' | 'occupied' | 'lingering' | 'cpu', number>;
/** `held` is by instance. */
type HostLoad = Totals & { held: Map<string, Held> };

const noTotals = (): Totals => ({ inFlight: 0, backlog: 0, queued: 0, busy: 0, occupied: 0, lingering: 0, cpu: 0 });

/**
 * Follows hosts' reports on one release of a service in one site, and learns from them what an instance can do. Times
 * are monotonic.
 */
export class LoadMeter {
  readonly #curve = new ThroughputCurve();
  readonly #headway = new Headway();
  readonly #hosts = new Map<string, HostLoad>();
  #work = new PerAnswer(ANSWERS_KEPT.work);
  readonly #served = new PerAnswer(ANSWERS_KEPT.work);
  readonly #response = new PerAnswer(ANSWERS_KEPT.response);
  #concurrency: Concurrency = { least: 1 };
  #fittedAt = -Infinity;
  #readAt: number;
  /** Since the last reading. */
  #arrived = 0;
  #answered = 0;
  readonly #arrivals = new Arrivals();
  #atCount = { ready: 0, since: 0, arrived: 0, answered: 0 };

  constructor(now: number) {
    this.#readAt = now;
  }

  report(host: string, { spanMs, queued, instances }: LoadReport): void {
    if (spanMs <= 0) return;
    const last = this.#hosts.get(host);
    const load = {
      ...noTotals(),
      inFlight: queued,
      backlog: queued,
      queued,
      cpu: last?.cpu ?? 0,
      held: new Map<string, Held>(),
    };
    const { most = Infinity, workMs } = this.#concurrency;
    const { rate = 0 } = this.learned;
    const answerMs = (1000 * this.#concurrency.least) / rate;
    // No new instance can take a request from another, so a long line inside one counts only in part.
    const mostHeld = 2 * (most + (rate * WAIT_MS) / 1000);
    let [answered, timed, work, served] = [0, 0, 0, 0];
    for (const reported of instances) {
      const before = last?.held.get(reported.id) ?? NOTHING_HELD;
      const held = heldBy(reported, before, spanMs, most);
      const likely = withLikelyStart(reported, before, spanMs, answerMs);
      const instance = { ...likely, busy: Math.max(likely.busy - held.lingering, 0) };
      const [busy, occupiedMs] = [busyOf(instance, spanMs), occupiedMsOf(instance, spanMs)];
      this.#curve.add(instance, before.level, held.level, spanMs);
      load.held.set(instance.id, held);
      load.inFlight += held.inFlight - held.lingering;
      load.lingering += held.lingering;
      load.backlog += Math.min(held.inFlight - held.lingering, mostHeld);
      load.busy += busy;
      load.occupied += occupiedMs / spanMs;
      answered += instance.answered;
      if (instance.servedMs === undefined) continue;
      timed += instance.answered;
      work += Math.min(busy * spanMs, occupiedMs && most * occupiedMs);
      served += instance.servedMs;
    }
    this.#hosts.set(host, load);
    this.#work.add(work, timed, spanMs);
    // The end of one stream must not pass for the work of hundreds of requests.
    this.#served.add(Math.min(served, timed && timed * LONGEST_ANSWER * (workMs ?? Infinity)), timed, spanMs);
    this.#response.add(served, answered, spanMs);
    this.#answered += answered;
    this.#arrived += answered + load.inFlight - (last?.inFlight ?? 0);
  }

  /** `cpu` is how many instances' worth the host's instances use. */
  reportCpu(host: string, cpu: number): void {
    this.#hosts.set(host, { ...noTotals(), held: new Map(), ...this.#hosts.get(host), cpu });
  }

  /** Forgets a host that no longer serves, or is out of touch. */
  forget(host: string): void {
    this.#hosts.delete(host);
  }

  get learned(): Learned {
    const { least, most } = this.#concurrency;
    const serviceMs = this.#serviceMs();
    const rate = most && serviceMs ? (1000 * most) / serviceMs : undefined;
    return { concurrency: most, handled: least, serviceMs, rate, ceiling: this.#headway.ceiling };
  }

  /** Returns how hosts should ration the requests, once it is known how many an instance works on. */
  ration(terms: Terms): Ration | undefined {
    const { concurrency, rate, serviceMs } = this.learned;
    // A proxy counts connections that stay open against the limit, so they would shut requests out.
    if (!concurrency || !rate || !serviceMs || this.#totals().lingering > 0) return undefined;
    const waitMs = allowedWaitMs(terms, serviceMs);
    const limit = Math.floor(concurrency + (rate * waitMs * WAIT_AT_INSTANCE) / 1000);
    return { limit, patienceMs: 5000 + 3 * terms.startMs + 2 * serviceMs };
  }

  /** Takes in the reports since the last reading. */
  read(ready: number, terms: Terms, now: number): Load {
    const spanMs = now - this.#readAt;
    const { inFlight, backlog, queued, busy, occupied, cpu } = this.#totals();
    if (now - this.#fittedAt >= FIT_EVERY_MS && busy > 0) this.#fit(now);
    const { least, most = Infinity } = this.#concurrency;
    const isSlow = (this.#response.mean ?? 0) > (terms.responseMs ?? WAIT_MS);
    const level = busy / Math.max(ready, 1);
    const isUntried = Math.min(level, most) > 2 * least;
    const waitsElsewhere = isSlow && most === Infinity && level > 2 && cpu < ready / 2;
    const mayWait = isSlow && isUntried;

    const { serviceMs = Infinity, rate: each = Infinity } = this.learned;
    if (queued > 0 || mayWait || waitsElsewhere || busy >= WELL_OVER * most * ready || cpu >= FULL * ready) {
      const seconds = spanMs / 1000;
      const stretch = {
        seconds,
        instanceSeconds: Math.max(occupied, cpu) * seconds,
        arrived: this.#arrived,
        answered: this.#answered,
      };
      this.#headway.overloaded(stretch, serviceMs / 1000, now);
    } else if (!isUntried) this.#headway.coping(ready, now);

    const isSuspect = this.#isTrialDue(ready, now) && mayWait && !this.#headway.isGathering;
    const workMs = (1000 * least) / each;
    const latestMs = Math.max(workMs, WAIT_MS);
    const { rate, usualRate, latest } = this.#arrivals.add(this.#arrived, spanMs, latestMs);
    const offered = (latest * workMs) / latestMs;
    [this.#readAt, this.#arrived, this.#answered] = [now, 0, 0];
    const mostOfUse = this.#headway.mostOfUse(least < most || (each * allowedWaitMs(terms, 0)) / 1000 > 1);
    return {
      learned: this.learned,
      ready,
      inFlight,
      backlog,
      queued,
      rate,
      usualRate,
      offered,
      isSuspect,
      mostOfUse,
      cpu,
    };
  }

  /** Tallies a reading under its count, and says whether that count has had the answers to be judged by. */
  #isTrialDue(ready: number, now: number): boolean {
    const last = this.#atCount;
    this.#atCount =
      last.ready === ready
        ? { ...last, arrived: last.arrived + this.#arrived, answered: last.answered + this.#answered }
        : { ready, since: now, arrived: 0, answered: 0 };
    const { since, arrived, answered } = this.#atCount;
    const mayJudge = answered >= ANSWERS.few || now - since >= WAIT_TO_JUDGE_MS;
    const isUrgent = mayJudge && (answered < arrived / 2 || (ready <= 2 && this.#concurrency.least === 1));
    return answered >= ANSWERS_FOR_TRIAL[isUrgent ? 'urgent' : 'usual'];
  }

  #serviceMs(): number | undefined {
    const { least, most, workMs } = this.#concurrency;
    if (workMs === undefined) return this.#response.mean || undefined;
    // A connection that stays open keeps an instance occupied, but is in no answer's time.
    const recent = Math.min(this.#work.mean ?? workMs, Math.max(this.#served.mean ?? 0, workMs));
    // Recent answers only bound the work, unless the concurrency is exact and what waited can be told apart.
    const isExact = least === most && (most === 1 || workMs >= SHORT_MS);
    return isExact ? recent : Math.min(workMs, (recent * Number(most)) / Math.max(least / 2, 1));
  }

  #totals(): Totals {
    const total = noTotals();
    for (const host of this.#hosts.values()) {
      total.inFlight += host.inFlight;
      total.backlog += host.backlog;
      total.queued += host.queued;
      total.busy += host.busy;
      total.occupied += host.occupied;
      total.lingering += host.lingering;
      total.cpu += host.cpu;
    }
    return total;
  }

  #fit(now: number): void {
    const concurrency = this.#curve.fit();
    // The work was measured against the old figure.
    if (concurrency.workMs !== undefined && concurrency.most !== this.#concurrency.most) {
      this.#work = new PerAnswer(ANSWERS_KEPT.work);
      const answers = FIRST_ANSWERS[concurrency.workMs < SHORT_MS ? 'short' : 'long'];
      this.#work.add(answers * concurrency.workMs, answers, 0);
    }
    [this.#concurrency, this.#fittedAt] = [concurrency, now];
  }
}
