import { type FleetEvent, topicOf } from '../../lib/model/events.ts';
import { DEFAULT_INTERVAL, intervalEnd, intervalStart } from '../../lib/model/interval.ts';
import type { Dispatch } from '../dispatch.ts';
import type { Fleet } from '../index.ts';
import { withFollowers } from './missing-share.ts';
import type { Harvest } from './sampler.ts';
import type { SupplyLog } from './supply-log.ts';

/** One instant on two clocks, in milliseconds: the wall clock names intervals, and the steady one shows it step. */
export interface Moment {
  wall: number;
  steady: number;
}

export interface Tick {
  /** The start of the interval that ended. */
  time: number;
  interval: number;
  /** Why its counts do not cover exactly that interval. */
  flaw?: string;
}

const LONGEST_TOLERANCE_MS = 2500;

/** Judges the interval in which counting began at `opened`; undefined if it is not over yet. */
export function closeInterval(opened: Moment, now: Moment, interval: number): Tick | undefined {
  const tick = { time: intervalStart(opened.wall, interval), interval };
  const tolerance = Math.min(interval * 250, LONGEST_TOLERANCE_MS);
  const step = now.wall - opened.wall - (now.steady - opened.steady);
  if (Math.abs(step) > tolerance) return { ...tick, flaw: 'the clock stepped' };
  const late = now.wall - intervalEnd(opened.wall, interval);
  if (late < 0) return undefined;
  if (opened.wall - tick.time > tolerance) return { ...tick, flaw: 'counting began part way through it' };
  return late > tolerance ? { ...tick, flaw: 'the orchestrator was stalled at its end' } : tick;
}

export function systemMoment(): Moment {
  return { wall: Date.now(), steady: performance.now() };
}

/** Ticks once at the end of each interval, and never to catch up. Returns the function that stops it. */
export function startClock(
  interval: number,
  onTick: (tick: Tick) => void,
  read: () => Moment = systemMoment,
): () => void {
  let opened = read();
  let timer: NodeJS.Timeout;
  const wake = (): void => {
    const now = read();
    const tick = closeInterval(opened, now, interval);
    if (tick) opened = now;
    timer = setTimeout(wake, intervalEnd(opened.wall, interval) - now.wall);
    if (tick) onTick(tick);
  };
  wake();
  return () => clearTimeout(timer);
}

/** Ends each interval: gathers what was counted, and has the leader make samples of it. */
export class Intervals {
  readonly #fleet: Fleet;
  readonly #dispatch: Dispatch;
  readonly #supply: SupplyLog;
  readonly #emit: (event: FleetEvent) => void;
  #seconds: number = DEFAULT_INTERVAL;
  #stopClock: (() => void) | undefined;
  /** Why the current interval's counts are not whole. */
  #flaw: string | undefined;

  constructor(fleet: Fleet, dispatch: Dispatch, supply: SupplyLog, emit: (event: FleetEvent) => void) {
    this.#fleet = fleet;
    this.#dispatch = dispatch;
    this.#supply = supply;
    this.#emit = emit;
    fleet.leadership.onTerm(() => {
      this.#flaw = 'this orchestrator took the lead during it';
    });
  }

  get seconds(): number {
    return this.#seconds;
  }

  set seconds(seconds: number) {
    if (seconds === this.#seconds) return;
    this.#seconds = seconds;
    this.close();
    this.#harvest();
    this.start();
  }

  /** Once all the fleet's parts are there, since an interval may end at once. */
  start(): void {
    this.#stopClock = startClock(this.#seconds, (tick) => this.#tick(tick));
  }

  close(): void {
    this.#stopClock?.();
  }

  #tick(tick: Tick): void {
    const { pulse, leadership, followers } = this.#fleet;
    pulse.tick();
    const harvest = this.#harvest();
    const flaw = this.#flaw ?? tick.flaw;
    this.#flaw = undefined;
    const { epoch } = leadership;
    if (epoch !== undefined) this.#supply.intervalBegan(Date.now());
    followers.collect(tick.interval, (theirs) => {
      if (epoch !== undefined && epoch === leadership.epoch)
        this.#sample({ ...tick, flaw }, withFollowers(harvest, theirs));
    });
  }

  #sample(tick: Tick, harvest: Harvest): void {
    const { sampler, forecasts } = this.#fleet;
    const readings = sampler.take(tick, harvest);
    forecasts.expect(readings.filter(({ type }) => type === 'sample').map(topicOf), tick.interval);
    for (const reading of readings) this.#emit(reading);
  }

  #harvest(): Harvest {
    const { nameServers, connections, cpu, outside, reconciler, hosts } = this.#fleet;
    const harvest = {
      counting: nameServers.counting,
      lookups: nameServers.takeCounts(),
      connections: connections.take(),
      cpu: cpu.take(performance.now()),
      outside,
      takeShares: (service: string) => reconciler.routing.takeMeans(service, performance.now()),
    };
    for (const { name, state } of hosts.all()) if (state !== 'up') this.#dispatch.stillUnheard(name);
    return harvest;
  }
}
