import type { Predictor } from '../../lib/forecast/predictor.ts';
import { formatNumber } from '../../lib/model/units.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { type Policy, type SizingState, size } from '../../lib/optimizer/size.ts';
import { instancesFor } from '../../lib/optimizer/sizing.ts';
import { createHpa } from './hpa.ts';
import type { PolicyName } from './result.ts';
import type { Scaler, SimulatedFleet } from './simulation.ts';

/** One value of a policy's main setting. */
export interface PolicyVariant {
  setting: number;
  words: string;
  scaler(): Scaler;
}

export interface PolicySweep {
  predictor?: Predictor<unknown>;
  /** Whether it provides for the start-up time. */
  looksAhead?: boolean;
  chosen: PolicyVariant;
  /** From the least head-room to the most. */
  sweep: PolicyVariant[];
}

export interface PolicySettings {
  /** One for each policy that has one. */
  predictors: Partial<Record<PolicyName, Predictor<unknown>>>;
  goal: number;
  /** What `ema`, `sarima` and `command` multiply their forecasts by. */
  factor: number;
  target: number;
  /** For `fixed`; by default enough for the highest demand. */
  count?: number;
}

type Demands = readonly (number | null)[];

/** `count` values of three digits that grow, or fall, by one ratio. */
function geometricSteps(from: number, to: number, count: number): number[] {
  return Array.from({ length: count }, (_, i) => Number((from * (to / from) ** (i / (count - 1))).toPrecision(3)));
}

// Steps are fine where smooth demand reaches 1% unserved, and coarse out to where only the tallest spikes are left.
const HEAD_ROOMS = [...geometricSteps(1.02, 40, 34), ...geometricSteps(46, 10_000, 30)];
const FACTORS = [...geometricSteps(0.5, 2.5, 36), ...geometricSteps(2.75, 100, 20)];
const TARGETS = [...geometricSteps(1.6, 0.4, 36), ...geometricSteps(0.36, 0.01, 20)];
const SHARES = geometricSteps(0.2, 1, 40);
const COUNTS = { least: 30, most: 60 };

function percent(share: number): string {
  return `${formatNumber(share * 100)}%`;
}

/** The optimizer's own arithmetic, fed as its node is. */
function optimizerScaler({ capacity, interval, max }: SimulatedFleet, policy: Policy, factor = 1): Scaler {
  const limits = { min: 1, max };
  let state: SizingState | undefined;
  return {
    first: 1,
    next({ row, demand, current, ready, forecast }): number {
      const expected = forecast?.load ?? demand;
      // One instance runs anyway, and without this no factor would add head-room to a forecast of nothing.
      const load = factor === 1 ? expected : factor * Math.max(expected, capacity);
      const now = row * interval * 1000;
      const sized = size(
        state,
        { load, spread: forecast?.spread, capacity, limits, current, served: { demand, ready }, now },
        policy,
      );
      state = sized.state;
      return sized.count;
    },
  };
}

/** It knows the future, and orders each instance a start-up before it is needed. */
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
  const counts: number[] = [];
  for (let i = 0; i < COUNTS.most; i++) counts.push(Math.max(Math.round(peak ** (i / (COUNTS.most - 1))), i + 1));
  return [...new Set(counts)];
}

export function sweepFor(
  name: PolicyName,
  settings: PolicySettings,
  conditions: SimulatedFleet,
  demands: Demands,
): PolicySweep {
  const over = (
    chosen: number,
    range: number[],
    variant: (setting: number) => Omit<PolicyVariant, 'setting'>,
  ): PolicySweep => ({
    chosen: { setting: chosen, ...variant(chosen) },
    sweep: range.map((setting) => ({ setting, ...variant(setting) })),
  });
  switch (name) {
    case 'auto': {
      const { goal } = settings;
      const scalerOf = (policy: Policy) => (): Scaler =>
        optimizerScaler(conditions, { ...policy, damping: DEFAULT_DAMPING });
      return {
        predictor: settings.predictors.auto,
        looksAhead: true,
        chosen: { setting: goal, words: `goal ${percent(goal)}`, scaler: scalerOf({ goal }) },
        sweep: HEAD_ROOMS.map((headRoom) => ({
          setting: headRoom,
          words: `head-room ${headRoom}`,
          scaler: scalerOf({ headRoom }),
        })),
      };
    }
    case 'ema':
    case 'sarima':
    case 'command': {
      const predictor = settings.predictors[name];
      const variant = (factor: number): Omit<PolicyVariant, 'setting'> => ({
        words: `${predictor?.label}${factor === 1 ? '' : ` times ${factor}`}`,
        scaler: () => optimizerScaler(conditions, {}, factor),
      });
      return { predictor, ...over(settings.factor, FACTORS, variant) };
    }
    case 'hpa':
      return over(settings.target, TARGETS, (target) => ({
        words: `target ${percent(target)}`,
        scaler(): Scaler {
          const hpa = createHpa({ ...conditions, target });
          return { first: 1, next: ({ row, demand, current }) => hpa(demand, current, row * conditions.interval) };
        },
      }));
    case 'fixed': {
      const highest = demands.reduce((most: number, demand) => Math.max(most, demand ?? 0), 0);
      const peak = Math.max(instancesFor(highest, conditions.capacity), 1);
      return over(Math.min(settings.count ?? peak, conditions.max), countsUpTo(peak), (count) => ({
        words: `${count} always`,
        scaler: () => ({ first: count, next: () => count }),
      }));
    }
    case 'oracle':
      return over(1, SHARES, (share) => ({
        words: `${percent(share)} of demand`,
        scaler: () => oracle(conditions, demands, share),
      }));
  }
}
