import type { LoadReport, Ration } from '../../../lib/model/load.ts';

/** Requests in the order of their arrival. Times are milliseconds from the trace's start. */
export interface Requests {
  times: Float64Array;
  /** How long each keeps an instance busy. */
  work: Float64Array;
}

/** The host that requests are played against. Times are in milliseconds. */
export interface SimulatedHost {
  /** The requests that an instance works on at once. */
  concurrency: number;
  startMs: number;
  /** From the last answer of an instance that is no longer wanted until it is gone. */
  stopMs: number;
  max: number;
  /** Requests before this time, and the instances then, are not scored. */
  scoredFrom: number;
  /** The end of the trace. */
  until: number;
  /** The requests that something behind all instances, such as a database, works on at once. */
  shared?: number;
}

/** What a policy is shown. */
interface Seen extends LoadReport {
  ready: number;
  /** The mean of the requests that were queued or at an instance. */
  outstanding: number;
}

export interface RequestScaler {
  first: number;
  everyMs: number;
  /** How soon it is shown a queue, if that is sooner than `everyMs`. */
  queueMs?: number;
  /** With no ration, each request goes at once to the least busy instance, and may wait there. */
  next(seen: Seen, current: number, now: number): { count: number; ration?: Ration };
}

export interface Played {
  /** The milliseconds that each scored request waited before its work began. */
  waits: Float64Array;
  /** Counts each instance from its start until it is gone. */
  instanceMs: number;
  starts: number;
  /** Each change of the count, as a time and the new count. */
  counts: [time: number, count: number][];
}

class Instance {
  readonly id: string;
  readonly readyAt: number;
  working = 0;
  /** The requests that wait inside it. */
  readonly waiting: number[] = [];
  busyMs = 0;
  occupiedMs = 0;
  answered = 0;
  servedMs = 0;
  changedAt: number;

  constructor(id: number, readyAt: number) {
    this.id = String(id);
    this.readyAt = readyAt;
    this.changedAt = readyAt;
  }

  get inFlight(): number {
    return this.working + this.waiting.length;
  }

  /** Call it before `inFlight` changes. */
  settle(now: number): void {
    this.busyMs += this.inFlight * (now - this.changedAt);
    if (this.inFlight > 0) this.occupiedMs += now - this.changedAt;
    this.changedAt = now;
  }
}

/** Plays single requests through a proxy that gives each to the least busy instance, while a policy sets the count. */
class RequestSimulation {
  readonly #requests: Requests;
  readonly #host: SimulatedHost;
  readonly #scaler: RequestScaler;
  readonly #sentAt: Float64Array;
  readonly #waits: Float64Array;
  readonly #result = { instanceMs: 0, starts: 0, counts: [] as Played['counts'] };
  readonly #ready: Instance[];
  /** Both lists are ordered by when their instances are due. */
  readonly #starting: Instance[] = [];
  readonly #stopping: number[] = [];
  #draining: Instance[] = [];
  /** Those that have stopped since the last look. */
  readonly #unreported: Instance[] = [];
  /** The work under way, with what ends first at the end. */
  readonly #ends: { at: number; request: number; instance: Instance }[] = [];
  /** The requests from `#sent` up to `#arrived` are queued in the proxy. */
  #arrived = 0;
  #sent = 0;
  #answered = 0;
  #queuedSince = 0;
  #ration: Ration | undefined;
  #made = 0;
  #now = 0;
  #seenAt = 0;
  #outstandingMs = 0;

  constructor(requests: Requests, host: SimulatedHost, scaler: RequestScaler) {
    this.#requests = requests;
    this.#host = host;
    this.#scaler = scaler;
    this.#sentAt = new Float64Array(requests.times.length);
    this.#waits = new Float64Array(requests.times.length);
    this.#ready = Array.from({ length: Math.min(scaler.first, host.max) }, () => new Instance(this.#made++, 0));
    this.#result.counts.push([0, this.#ready.length]);
  }

  play(): Played {
    const { times } = this.#requests;
    const { everyMs, queueMs = everyMs } = this.#scaler;
    while (this.#now < this.#host.until || this.#answered < times.length) {
      const arrival = times[this.#arrived] ?? Infinity;
      const end = this.#ends.at(-1)?.at ?? Infinity;
      const boot = this.#starting[0]?.readyAt ?? Infinity;
      const stop = this.#stopping[0] ?? Infinity;
      const isQueued = this.#sent < this.#arrived;
      const looks = Math.max(Math.ceil((this.#now - this.#seenAt) / queueMs), 1);
      const look = this.#seenAt + (isQueued ? Math.min(looks * queueMs, everyMs) : everyMs);
      this.#advance(Math.min(arrival, end, boot, stop, look));
      if (this.#now === end) this.#finish();
      else if (this.#now === boot) this.#ready.push(...this.#starting.splice(0, 1));
      else if (this.#now === stop) this.#stopping.shift();
      else if (this.#now === arrival) this.#arrive();
      else this.#look();
      this.#dispatch();
    }
    const first = times.findIndex((time) => time >= this.#host.scoredFrom);
    return { ...this.#result, waits: this.#waits.subarray(first < 0 ? times.length : first) };
  }

  #advance(to: number): void {
    const { scoredFrom, until } = this.#host;
    const existing = this.#ready.length + this.#starting.length + this.#draining.length + this.#stopping.length;
    this.#result.instanceMs += existing * Math.max(Math.min(to, until) - Math.max(this.#now, scoredFrom), 0);
    this.#outstandingMs += (this.#arrived - this.#answered) * (to - this.#now);
    this.#now = to;
  }

  #arrive(): void {
    if (this.#sent === this.#arrived) this.#queuedSince = this.#now;
    this.#arrived += 1;
  }

  #dispatch(): void {
    const { limit = Infinity, patienceMs = 0 } = this.#ration ?? {};
    const most = this.#now - this.#queuedSince < patienceMs ? limit : Infinity;
    while (this.#sent < this.#arrived) {
      let idlest: Instance | undefined;
      for (const instance of this.#ready) if (instance.inFlight < (idlest?.inFlight ?? most)) idlest = instance;
      if (!idlest) return;
      idlest.settle(this.#now);
      this.#sentAt[this.#sent] = this.#now;
      idlest.waiting.push(this.#sent++);
      this.#begin(idlest);
    }
  }

  #begin(instance: Instance): void {
    const request = instance.working < this.#host.concurrency ? instance.waiting.shift() : undefined;
    if (request === undefined) return;
    instance.working += 1;
    this.#waits[request] = this.#now - Number(this.#requests.times[request]);
    const sharedFreeAt = this.#ends[(this.#host.shared ?? Infinity) - 1]?.at ?? this.#now;
    const at = sharedFreeAt + Number(this.#requests.work[request]);
    this.#ends.splice(this.#ends.findLastIndex((end) => end.at > at) + 1, 0, { at, request, instance });
  }

  #finish(): void {
    const end = this.#ends.pop();
    if (!end) return;
    const { instance, request } = end;
    instance.settle(this.#now);
    instance.working -= 1;
    instance.answered += 1;
    instance.servedMs += this.#now - Number(this.#sentAt[request]);
    this.#answered += 1;
    this.#begin(instance);
    if (instance.inFlight === 0 && this.#draining.length > 0) this.#stopDrained();
  }

  #look(): void {
    const spanMs = this.#now - this.#seenAt;
    const instances = [...this.#ready, ...this.#draining, ...this.#unreported.splice(0)].map((instance) => {
      instance.settle(this.#now);
      const { id, inFlight, answered, servedMs, busyMs, occupiedMs } = instance;
      instance.answered = instance.servedMs = instance.busyMs = instance.occupiedMs = 0;
      return { id, inFlight, answered, servedMs, idleMs: spanMs - occupiedMs, busy: busyMs / spanMs };
    });
    const [queued, outstanding] = [this.#arrived - this.#sent, this.#outstandingMs / spanMs];
    [this.#seenAt, this.#outstandingMs] = [this.#now, 0];
    const current = this.#ready.length + this.#starting.length;
    const seen = { spanMs, queued, instances, ready: this.#ready.length, outstanding };
    const { count, ration } = this.#scaler.next(seen, current, this.#now);
    this.#ration = ration;
    const wanted = Math.min(Math.max(count, 1), this.#host.max);
    if (wanted !== current) this.#result.counts.push([this.#now, wanted]);
    for (let more = current; more < wanted; more++) this.#grow();
    for (let fewer = current; fewer > wanted; fewer--) this.#shrink();
    this.#stopDrained();
  }

  /** Takes back an instance that is draining, or starts one. */
  #grow(): void {
    const back = this.#draining.pop();
    if (back) return void this.#ready.push(back);
    this.#starting.push(new Instance(this.#made++, this.#now + this.#host.startMs));
    if (this.#now >= this.#host.scoredFrom && this.#now < this.#host.until) this.#result.starts += 1;
  }

  /** Cancels a start, or drains the least busy instance. */
  #shrink(): void {
    if (this.#starting.pop()) return;
    const idlest = this.#ready.reduce((least, each) => (each.inFlight <= least.inFlight ? each : least));
    this.#draining.push(...this.#ready.splice(this.#ready.indexOf(idlest), 1));
  }

  #stopDrained(): void {
    for (const instance of this.#draining) {
      if (instance.inFlight > 0) continue;
      this.#stopping.push(this.#now + this.#host.stopMs);
      this.#unreported.push(instance);
    }
    this.#draining = this.#draining.filter(({ inFlight }) => inFlight > 0);
  }
}

export function playRequests(requests: Requests, host: SimulatedHost, scaler: RequestScaler): Played {
  return new RequestSimulation(requests, host, scaler).play();
}
