import type { Benchmark } from '../comparison.ts';

/** By name, in the order in which they run. Each is loaded only when it is wanted. */
export const BENCHMARKS: Record<string, () => Promise<Benchmark>> = {
  'dns-cpu': () => import('../dns-cpu.ts'),
  scale: () => import('../scale.ts'),
  'scale-out': () => import('../scale-out.ts'),
  burst: () => import('../burst.ts'),
  race: () => import('../race.ts'),
  wake: () => import('../wake.ts'),
  solo5: () => import('../solo5.ts'),
  'fleet-size': () => import('../fleet-size.ts'),
  dashboard: () => import('../dashboard.ts'),
  interfaces: () => import('../interfaces.ts'),
  'limit-services': async () => (await import('../fleet-limit.ts')).limitOf('services'),
  'limit-instances': async () => (await import('../fleet-limit.ts')).limitOf('instances'),
  'limit-hosts': async () => (await import('../fleet-limit.ts')).limitOf('hosts'),
  'limit-queries': async () => (await import('../fleet-limit.ts')).limitOf('queries'),
  backtest: () => import('../backtest.ts'),
  replay: () => import('../replay.ts'),
  retrain: () => import('../retrain.ts'),
  replace: () => import('../replace.ts'),
  'pull-memory': () => import('../pull-memory.ts'),
  'agent-idle': () => import('../agent-idle.ts'),
};
