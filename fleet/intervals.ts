import { type FleetEvent, topicOf } from '../lib/model/events.ts';
import { DEFAULT_INTERVAL } from '../lib/model/interval.ts';
import { startClock, type Tick } from './clock.ts';
import type { SupplyLog } from './cycles/supply-log.ts';
import type { Dispatch } from './dispatch.ts';
import type { Fleet } from './fleet.ts';
import { withFollowers } from './followers/missing-share.ts';
import type { Harvest } from './sampler.ts';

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
