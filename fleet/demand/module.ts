import { learns } from '../../lib/model/capacity.ts';
import { topicOf } from '../../lib/model/events.ts';
import { isInRotation } from '../../lib/model/instance.ts';
import type { Dns } from '../dns/index.ts';
import type { Hosts } from '../hosts/index.ts';
import type { State } from '../state/index.ts';
import { BurstDetector } from './burst-detector.ts';
import type { IntervalCounts, Tick } from './counts.ts';
import { type CpuLog, watchCpu } from './cpu.ts';
import { ForecastWatch } from './forecast-watch.ts';
import { startTicking } from './intervals.ts';
import { Loads } from './loads.ts';
import { withFollowers } from './missing-share.ts';
import { OutsideDemand } from './outside.ts';
import { sendRations } from './rations.ts';
import { Sampler } from './sampler.ts';
import { watchNextStart, watchStartups } from './startups.ts';
import { logSupply } from './supply.ts';

export interface Demand {
  sampler: Sampler;
  bursts: BurstDetector;
  cpu: CpuLog;
  loads: Loads;
  outside: OutsideDemand;
  forecasts: ForecastWatch;
  startupSeconds(service: string): number;
}

export function openDemand(state: State, dns: Dns, { links }: Hosts): Demand {
  const sampler = new Sampler(state);
  const outside = new OutsideDemand((name) => {
    const entry = state.catalogue.services.get(name);
    return entry !== undefined && learns(entry.service);
  });
  const forecasts = new ForecastWatch(state);
  const bursts = new BurstDetector({ state, dns, links, sampler, outside, forecasts });
  const [cpu, startupSeconds] = [watchCpu(state), watchStartups(state)];
  const loads = new Loads({ state, cpu, forecasts, startMs: watchNextStart(state, startupSeconds) });
  sendRations(state, links, loads);
  const demand = { sampler, outside, forecasts, bursts, cpu, loads, startupSeconds };
  runIntervals(state, dns, demand);
  return demand;
}

/** Ends each interval: gathers what was counted, and has the leader make samples of it. */
function runIntervals(state: State, dns: Dns, demand: Demand): void {
  const { nameServers, followers } = dns;
  const { routing } = dns.publisher;
  const { clock, events, leadership, connections } = state;
  const beginSupply = logSupply(state, routing, demand.loads);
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
