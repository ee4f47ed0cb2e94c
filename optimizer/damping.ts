import { formatNumber } from '../model/units.ts';
import { instancesFor } from './sizing.ts';

export interface Damping {
  /** A count is kept for this long after it was last needed. */
  holdSeconds: number;
  /** Shrink only if demand this much higher would also need fewer instances: 0.1 is 10%. */
  margin: number;
}

// Demand that hovers 5% around 100, at 20 per instance, needs 5 or 6. With a 10% margin the low side counts as
// 104.5, so the sixth instance stays however slowly the demand swings.
export const DEFAULT_DAMPING: Damping = { holdSeconds: 120, margin: 0.1 };

/** Recent needs, oldest and largest first. A need that a later one matches is dropped, which bounds the list. */
export type DampingState = readonly { count: number; time: number }[];

export interface Need {
  count: number;
  demand: number;
  capacity: number;
  current: number;
  /** The service's limit, which may have been lowered since a peak. */
  max: number;
  now: number;
}

export interface Damped {
  state: DampingState;
  count: number;
  note?: string;
}

/** Slows shrinking only. With no `state`, as after a restart, the current count is taken as just needed. */
export function damp(state: DampingState | undefined, need: Need, { holdSeconds, margin }: Damping): Damped {
  const { count, current, now } = need;
  const peaks = (state ?? [{ count: current, time: now }])
    // After the clock steps back, a peak from "the future" would otherwise be held for the whole step.
    .map((peak) => ({ count: peak.count, time: Math.min(peak.time, now) }))
    .filter((peak) => peak.count > count && now - peak.time < holdSeconds * 1000);
  const next = [...peaks, { count, time: now }];

  const [peak] = peaks;
  if (peak) {
    const held = Math.min(peak.count, need.max);
    const left = Math.ceil(holdSeconds - (now - peak.time) / 1000);
    return { state: next, count: held, note: `Damping keeps ${held} for ${left} s more.` };
  }
  if (count < current && instancesFor(need.demand * (1 + margin), need.capacity) >= current) {
    const note = `Damping keeps ${current}, since ${formatNumber(margin * 100)}% more demand would need them.`;
    return { state: next, count: current, note };
  }
  return { state: next, count };
}
