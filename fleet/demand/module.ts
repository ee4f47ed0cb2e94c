import type { Dns } from '../dns/index.ts';
import type { Hosts } from '../hosts/index.ts';
import type { State } from '../state/index.ts';
import { BurstDetector } from './burst-detector.ts';
import { watchCpu } from './cpu.ts';
import { ForecastWatch } from './forecast-watch.ts';
import type { Demand } from './intervals.ts';
import { runIntervals } from './intervals.ts';
import { OutsideDemand } from './outside.ts';
import { Sampler } from './sampler.ts';
import { Startups } from './startups.ts';

export function openDemand(state: State, dns: Dns, { links }: Hosts): Demand {
  const sampler = new Sampler(state);
  const outside = new OutsideDemand();
  const forecasts = new ForecastWatch(state);
  const bursts = new BurstDetector({ state, dns, links, sampler, outside, forecasts });
  const demand = { sampler, outside, forecasts, bursts, cpu: watchCpu(state), startups: new Startups(state) };
  runIntervals(state, dns, demand);
  return demand;
}
