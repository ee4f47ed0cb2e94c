import { type Figure, figureText, type Measure, speedText } from '../../model/profile.ts';
import type { BuildGoal } from '../../model/strategy.ts';
import type { Rank } from '../ranking.ts';

export const MEASURE_OF: Record<BuildGoal, Measure> = {
  'fastest-start': 'boot',
  'least-cpu': 'cpu',
  'least-memory': 'memory',
  'lowest-latency': 'latency',
};

/** What is known of one build on one host. */
export interface Evidence {
  /** The figure for the goal's measure. */
  figure: Figure | undefined;
  /** If the host lacks the image: its bytes, the host's bytes per second, and what pulling it took elsewhere. */
  missing?: { size?: number; speed?: number; pull?: Figure };
}

/** A build's cost under a goal, where lower is better. An unmeasured build costs 0, so that it gets tried. */
export interface Estimate {
  value: number;
  samples: number;
  text: string;
}

// For a fleet that has never pulled anything: 100 Mbit/s, and an image of 100 MB.
const ASSUMED = { speed: 12.5e6, size: 100e6 };
/** One figure is clearly better than another if it is under this share of it. */
const CLEARLY = 0.8;

export function isClearlyBelow(value: number, other: number): boolean {
  return value < CLEARLY * other;
}

function pullOf({ size, speed, pull }: NonNullable<Evidence['missing']>): { ms: number; text: string } {
  if (pull && !(size && speed)) return { ms: pull.median, text: `pull ${figureText('pull', pull.median)}` };
  const ms = (1000 * (size ?? ASSUMED.size)) / (speed ?? ASSUMED.speed);
  const bytes = size ? figureText('memory', size) : 'an unknown size';
  const pace = `${speed ? '' : 'an assumed '}${speedText(speed ?? ASSUMED.speed)}`;
  return { ms, text: `pull ${figureText('pull', ms)} for ${bytes} at ${pace}` };
}

export function estimate(goal: BuildGoal, { figure, missing }: Evidence): Estimate {
  const { median = 0, samples = 0 } = figure ?? {};
  const measured = figure ? figureText(MEASURE_OF[goal], median) : 'not measured yet';
  if (goal !== 'fastest-start') return { value: median, samples, text: figure ? `at ${measured}` : `(${measured})` };
  const pull = missing ? pullOf(missing) : { ms: 0, text: 'no pull' };
  const value = pull.ms + median;
  const total = figure || missing ? `at ${figureText('boot', value)}${figure ? '' : ' or more'} ` : '';
  return { value, samples, text: `${total}(${pull.text}, boot ${measured})` };
}

/** Ranks in coarse steps, so that hosts which do about as well share the instances. */
export function rankByEstimate({ value }: Estimate): Rank {
  return { base: Math.round(Math.log(value + 1e-3) / -Math.log(CLEARLY)), each: 0 };
}
