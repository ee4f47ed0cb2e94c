import type { Predictor } from '../../lib/forecast/predictor.ts';
import { formatNumber } from '../../lib/model/units.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { type Policy, type SizingState, size } from '../../lib/optimizer/size.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import { createHpa, DEFAULT_TARGET } from './hpa.ts';
import { createKnative, KNATIVE_TARGET } from './knative.ts';
import type { PolicyName } from './result.ts';
import type { Scaler, SimulatedFleet } from './simulation.ts';
import type { Demands } from './trace/source.ts';

/** A policy at one value of its main setting, which `words` describes. */
export type PolicyVariant<Kind = Scaler> = { setting: number; words: string; scaler: Kind };

export interface PolicySettings {
  /** The predictor of each policy that uses one. */
  predictors: Partial<Record<PolicyName, Predictor<unknown>>>;
  goal: number;
  /** What `ema`, `sarima` and `command` multiply their forecasts by. */
  factor: number;
  /** The utilisation that `hpa` and `knative` aim at. Each has its own default. */
  target?: number;
  /** The fewest instances for `hpa`. */
  min?: number;
  /** The count for `fixed`. By default it is enough for the highest demand. */
  count?: number;
}

/** Returns `count` values that grow or fall by a constant ratio, rounded to three digits. */
export function geometricSteps(from: number, to: number, count: number): number[] {
  return Array.from({ length: count }, (_, i) => Number((from * (to / from) ** (i / (count - 1))).toPrecision(3)));
}

// The steps are small where smooth demand reaches 1% unserved, and large where only the tallest spikes are left.
const HEAD_ROOMS = [...geometricSteps(1.02, 40, 34), ...geometricSteps(46, 10_000, 30)];
const FACTORS = [...geometricSteps(0.5, 2.5, 36), ...geometricSteps(2.75, 100, 20)];
const TARGETS = [...geometricSteps(1.6, 0.4, 36), ...geometricSteps(0.36, 0.01, 20)];
const SHARES = geometricSteps(0.2, 1, 40);
const COUNTS = { least: 30, most: 60 };

export const percent = (share: number): string => `${formatNumber(share * 100)}%`;

/** Sizes with the optimizer's own code, on the input that its node would get. */
function optimizerScaler({ capacity, interval, max }: SimulatedFleet, policy: Policy, factor = 1): Scaler {
  const limits = { min: 1, max };
  let state: SizingState | undefined;
  return {
    first: 1,
    next({ row, demand, current, ready, forecast }): number {
      const expected = forecast?.load ?? demand;
      // The factor applies to one instance's capacity at least, or it could add no head-room to a forecast of zero.
      const load = factor === 1 ? expected : factor * Math.max(expected, capacity);
      const input = { load, spread: forecast?.spread, capacity, limits, current, served: { demand, ready } };
      const sized = size(state, { ...input, now: row * interval * 1000 }, policy);
      state = sized.state;
      return sized.count;
    },
  };
}

/** The oracle knows the future, and orders each instance one start-up time before it is needed. */
function oracle({ capacity, interval, startup }: SimulatedFleet, demands: Demands, share: number): Scaler {
  const ahead = Math.ceil(startup / interval);
  const countFor = (row: number): number => {
    let highest = 0;
    for (let i = row; i <= row + ahead && i < demands.length; i++) highest = Math.max(highest, demands[i] ?? 0);
    return instancesFor(share * highest, capacity);
  };
  return { first: countFor(0), next: ({ row }) => countFor(row + 1), afterGap: (row) => countFor(row + 1) };
}

function countsUpTo(peak: number): number[] {
  if (peak <= COUNTS.most) return Array.from({ length: Math.max(peak, COUNTS.least) }, (_, i) => i + 1);
  const countAt = (i: number): number => Math.max(Math.round(peak ** (i / (COUNTS.most - 1))), i + 1);
  return [...new Set(Array.from({ length: COUNTS.most }, (_, i) => countAt(i)))];
}

export function targetVariants<Kind>(
  name: 'hpa' | 'knative',
  { target = name === 'hpa' ? DEFAULT_TARGET : KNATIVE_TARGET }: PolicySettings,
  swept: number[],
  scalerOf: (target: number) => Kind,
): PolicyVariant<Kind>[] {
  return [target, ...swept].map((setting) => ({
    setting,
    words: `target ${percent(setting)}`,
    scaler: scalerOf(setting),
  }));
}

/** `peak` is the count for the highest demand. */
export function fixedVariants<Kind>(
  settings: PolicySettings,
  peak: number,
  max: number,
  scalerOf: (count: number) => Kind,
): PolicyVariant<Kind>[] {
  const counts = [Math.min(settings.count ?? peak, max), ...countsUpTo(peak)];
  return counts.map((setting) => ({ setting, words: `${setting} always`, scaler: scalerOf(setting) }));
}

/** Returns the policy at its chosen setting, and then at each of its sweep, from the least head-room to the most. */
export function variantsOf(
  name: PolicyName,
  settings: PolicySettings,
  fleet: SimulatedFleet,
  demands: Demands,
): PolicyVariant[] {
  switch (name) {
    case 'auto': {
      const scalerOf = (policy: Policy): Scaler => optimizerScaler(fleet, { ...policy, damping: DEFAULT_DAMPING });
      const { goal } = settings;
      return [
        { setting: goal, words: `goal ${percent(goal)}`, scaler: scalerOf({ goal }) },
        ...HEAD_ROOMS.map((setting) => ({
          setting,
          words: `head-room ${setting}`,
          scaler: scalerOf({ headRoom: setting }),
        })),
      ];
    }
    case 'ema':
    case 'sarima':
    case 'command':
      return [settings.factor, ...FACTORS].map((setting) => {
        const words = `${settings.predictors[name]?.label}${setting === 1 ? '' : ` times ${setting}`}`;
        return { setting, words, scaler: optimizerScaler(fleet, {}, setting) };
      });
    case 'hpa':
      return targetVariants(name, settings, TARGETS, (target) => hpaScaler(fleet, target, settings.min));
    case 'knative':
      return targetVariants(name, settings, TARGETS, (target) => knativeScaler(fleet, target));
    case 'fixed': {
      const highest = demands.reduce((max: number, demand) => Math.max(max, demand ?? 0), 0);
      const peak = Math.max(instancesFor(highest, fleet.capacity), 1);
      return fixedVariants(settings, peak, fleet.max, (count) => ({ first: count, next: () => count }));
    }
    case 'oracle':
      return [1, ...SHARES].map((setting) => {
        return { setting, words: `${percent(setting)} of demand`, scaler: oracle(fleet, demands, setting) };
      });
  }
}

function hpaScaler(fleet: SimulatedFleet, target: number, min = 1): Scaler {
  const hpa = createHpa({ ...fleet, target, min });
  return { first: min, next: ({ row, demand, current }) => hpa(demand, current, row * fleet.interval) };
}

/** Counts hold no concurrency, so this is Knative on its other metric, requests a second. */
function knativeScaler(fleet: SimulatedFleet, target: number): Scaler {
  const knative = createKnative({ ...fleet, target });
  return { first: 1, next: ({ row, demand, ready }) => knative(demand, ready, row * fleet.interval) };
}
