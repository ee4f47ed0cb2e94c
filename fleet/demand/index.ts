// Intervals, samples and bursts.

export { BurstDetector } from './burst-detector.ts';
export type { Moment } from './intervals.ts';
export { type Demand, openDemand } from './module.ts';
export { seedHistory } from './seed.ts';
export { lastDeploys } from './startups.ts';
