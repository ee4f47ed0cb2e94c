import type { Benchmark } from '../comparison.ts';

/** By name, in the order in which they run. Each is loaded only when it is wanted. */
export const BENCHMARKS: Record<string, () => Promise<Benchmark>> = {
  'dns-cpu': () => import('../dns-cpu.ts'),
  replace: () => import('../replace.ts'),
};
