import type { Instance } from './instance.ts';

/** An instance's state as a person would tell it: `starting` is split where the time goes. */
export const STAGES = ['pulling', 'booting', 'ready', 'unready', 'draining', 'warm', 'failed', 'unknown'] as const;
export type Stage = (typeof STAGES)[number];

export function stageOf({ state, phase }: Pick<Instance, 'state' | 'phase'>): Stage {
  if (state !== 'starting') return state;
  return phase === 'pulling' ? 'pulling' : 'booting';
}
