import { buildCapacity } from '../../lib/model/capacity.ts';
import { topicOf } from '../../lib/model/events.ts';
import { isInRotation } from '../../lib/model/instance.ts';
import { intervalEnd, intervalStart } from '../../lib/model/interval.ts';
import type { Cancel, Clock } from '../../lib/support/clock.ts';
import type { Dns, Routing } from '../dns/index.ts';
import type { State } from '../state/index.ts';
import type { BurstDetector } from './burst-detector.ts';
import type { IntervalCounts, Tick } from './counts.ts';
import type { CpuLog } from './cpu.ts';
import type { ForecastWatch } from './forecast-watch.ts';
import { withFollowers } from './missing-share.ts';
import type { OutsideDemand } from './outside.ts';
import type { Sampler } from './sampler.ts';
import type { Startups } from './startups.ts';

/**
 * Stores what stands ready at the middle of each interval. By then its forecast has come or been given up on, and the
 * work does not delay the round of decisions at its start. Returns what to call as an interval begins.
 */
export function logSupply(state: State, routing: Routing): () => void {
  const { store, targets, leadership, clock } = state;
  const forecasts = new Map<string, number>();
  let cancel: Cancel | undefined;
  state.subscribe(
    (event) => event.type === 'decision' && event.forecast !== null && forecasts.set(topicOf(event), event.forecast),
  );

  function record(time: number, interval: number): void {
    if (!leadership.leads) return;
    store.record(() => {
      const { services, sites } = store.catalogue;
      for (const [name, { service }] of services) {
        const serving = state.served(name).filter(isInRotation);
        const capacity = serving.reduce((sum, { build }) => sum + buildCapacity(service, build, interval), 0);
        for (const site of sites.names) {
          const subject = { service: name, site };
          // What serves the site's clients, wherever it runs.
          const ready = routing.flows(name).get(site)?.ready ?? 0;
          store.cycles.addSupply({
            ...subject,
            time,
            ready,
            desired: targets.at(service, site).count,
            capacity: serving.length > 0 ? (capacity * ready) / serving.length : 0,
            forecast: forecasts.get(topicOf(subject)) ?? null,
          });
        }
      }
    });
  }

  return () => {
    const { interval } = state;
    const time = intervalStart(clock.now(), interval);
    forecasts.clear();
    cancel?.();
    cancel = clock.after(Math.max(time + interval * 500 - clock.now(), 0), () => record(time, interval));
  };
}

/** One instant on two clocks, in milliseconds: the wall clock names intervals, and the steady one shows it step. */
export interface Moment {
  wall: number;
  steady: number;
}

const LONGEST_TOLERANCE_MS = 2500;

/** Judges the interval in which counting began at `opened`; undefined if it is not over yet. */
export function closeInterval(opened: Moment, now: Moment, interval: number): Tick | undefined {
  const tick = { time: intervalStart(opened.wall, interval), interval };
  const tolerance = Math.min(interval * 250, LONGEST_TOLERANCE_MS);
  const step = now.wall - opened.wall - (now.steady - opened.steady);
  if (Math.abs(step) > tolerance) return { ...tick, gapReason: 'the clock stepped' };
  const late = now.wall - intervalEnd(opened.wall, interval);
  if (late < 0) return undefined;
  if (opened.wall - tick.time > tolerance) return { ...tick, gapReason: 'counting began part way through it' };
  return late > tolerance ? { ...tick, gapReason: 'the orchestrator was stalled at its end' } : tick;
}

/** Ticks once at the end of each interval, and never to catch up. Returns the function that stops it. */
export function startTicking(interval: number, clock: Clock, onTick: (tick: Tick) => void): Cancel {
  const read = (): Moment => ({ wall: clock.now(), steady: clock.monotonic() });
  let opened = read();
  let cancel: Cancel;
  const wake = (): void => {
    const now = read();
    const tick = closeInterval(opened, now, interval);
    if (tick) opened = now;
    cancel = clock.after(intervalEnd(opened.wall, interval) - now.wall, wake);
    if (tick) onTick(tick);
  };
  wake();
  return () => cancel();
}

export interface Demand {
  sampler: Sampler;
  bursts: BurstDetector;
  cpu: CpuLog;
  outside: OutsideDemand;
  forecasts: ForecastWatch;
  startups: Startups;
}

/** Ends each interval: gathers what was counted, and has the leader make samples of it. */
export function runIntervals(state: State, dns: Dns, demand: Demand): void {
  const { nameServers, followers } = dns;
  const { routing } = dns.publisher;
  const { clock, events, leadership, connections } = state;
  const beginSupply = logSupply(state, routing);
  let hasNewTerm = false;

  function takeCounts(): IntervalCounts {
    const counted = {
      counting: nameServers.counting,
      lookups: nameServers.takeCounts(),
      connections: connections.take(),
      cpu: demand.cpu.take(clock.monotonic()),
      outside: demand.outside,
      takeShares: (service: string) => routing.takeMeans(service, clock.monotonic()),
    };
    // A host that is out of touch as the next interval begins may still be named in DNS.
    for (const { name } of state.hosts.all().filter((host) => host.state !== 'up')) {
      const services = new Set(state.instances.onHost(name).map(({ service }) => service));
      const served = [...services].flatMap((service) => state.served(service));
      connections.missed(served.filter((instance) => instance.host === name && isInRotation(instance)));
    }
    return counted;
  }

  function end(tick: Tick): void {
    demand.bursts.tick();
    const counted = takeCounts();
    const gapReason = hasNewTerm ? 'this orchestrator took the lead during it' : tick.gapReason;
    hasNewTerm = false;
    const { epoch } = leadership;
    if (epoch !== undefined) beginSupply();
    followers.collect(tick.interval, (theirs) => {
      if (epoch === undefined || epoch !== leadership.epoch) return;
      const readings = demand.sampler.take({ ...tick, gapReason }, withFollowers(counted, theirs));
      demand.forecasts.expect(readings.filter(({ type }) => type === 'sample').map(topicOf), tick.interval);
      for (const reading of readings) {
        // Only a figure of zero shows that a service with outside demand is unused.
        if (demand.outside.has(reading.service) && reading.demand !== 0) events.emit('used', reading.service);
        events.announce(reading);
      }
    });
  }

  let stop = startTicking(state.interval, clock, end);
  events.on('term', () => {
    hasNewTerm = true;
  });
  events.on('interval', () => {
    stop();
    takeCounts();
    stop = startTicking(state.interval, clock, end);
  });
}
