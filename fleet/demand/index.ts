// Intervals, samples, bursts and the load of services that learn.

export { BurstDetector } from './burst-detector.ts';
export type { Moment } from './intervals.ts';
export { type Demand, openDemand } from './module.ts';
export { seedHistory } from './seed.ts';
export { lastDeploys } from './startups.ts';
