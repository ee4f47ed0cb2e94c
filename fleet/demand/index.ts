// Intervals, samples and bursts.

export { BurstDetector } from './burst-detector.ts';
export type { Demand, Moment } from './intervals.ts';
export { openDemand } from './module.ts';
export { seedHistory } from './seed.ts';
