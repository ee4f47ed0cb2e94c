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
  /** What keeps the count above the need: the seconds left of a hold, or the margin. */
  hold?: number | 'margin';
}

/** Delays a scale-down, and never a scale-up. With no `state`, as after a restart, the current count begins a hold. */
export function damp(state: DampingState | undefined, need: Need, { holdSeconds, margin }: Damping): Damped {
  const { count, current, now } = need;
  const peaks: DampingState[number][] = [];
  for (const peak of state ?? [{ count: current, time: now }]) {
    if (peak.count <= count || now - peak.time >= holdSeconds * 1000) continue;
    // After the clock steps back, a peak from "the future" would otherwise be held for the whole step.
    peaks.push(peak.time > now ? { count: peak.count, time: now } : peak);
  }
  const peak = peaks[0];
  peaks.push({ count, time: now });

  if (peak)
    return { state: peaks, count: Math.min(peak.count, need.max), hold: holdSeconds - (now - peak.time) / 1000 };
  const isClose = count < current && instancesFor(need.demand * (1 + margin), need.capacity) >= current;
  return isClose ? { state: peaks, count: current, hold: 'margin' } : { state: peaks, count };
}

export function describeHold({ count, hold }: Omit<Damped, 'state'>, { margin }: Damping): string | undefined {
  if (hold === 'margin')
    return `Damping keeps ${count}, since ${formatNumber(margin * 100)}% more demand would need them.`;
  return hold === undefined ? undefined : `Damping keeps ${count} for ${Math.ceil(hold)} s more.`;
}
