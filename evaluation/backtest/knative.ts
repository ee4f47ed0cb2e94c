import { instancesFor } from '../../lib/optimizer/sizing.ts';

// The documented defaults of Knative's Pod autoscaler. It would also scale to zero, but every policy here keeps one.
export const KNATIVE_TARGET = 0.7;
export const TICK_SECONDS = 2;
const WINDOW_SECONDS = { stable: 60, panic: 6 };
const PANIC_THRESHOLD = 2;
/** The most that one tick multiplies or divides the ready count by. */
const SCALE_RATE = { up: 1000, down: 2 };

/** `capacity` is the load that fills an instance, and `interval` the seconds between looks. */
type KnativeSettings = Record<'target' | 'capacity' | 'interval', number>;
/** Takes the mean load since the last look, the ready count and the time in seconds, and returns the next count. */
type Knative = (load: number, ready: number, now: number) => number;

export function createKnative({ target, capacity, interval }: KnativeSettings): Knative {
  const mostFall = SCALE_RATE.down ** Math.max(interval / TICK_SECONDS, 1);
  /** Newest first. */
  const loads: number[] = [];
  let panic: { at: number; count: number } | undefined;

  function neededOver(window: number): number {
    let [sum, seconds] = [0, 0];
    for (const load of loads) {
      const part = Math.min(interval, window - seconds);
      if (part <= 0) break;
      sum += load * part;
      seconds += part;
    }
    return instancesFor(sum / seconds, capacity * target);
  }

  return (load, ready, now) => {
    if (loads.unshift(load) > Math.ceil(WINDOW_SECONDS.stable / interval)) loads.pop();
    const limited = (count: number): number =>
      Math.min(Math.max(count, Math.floor(ready / mostFall), 1), ready * SCALE_RATE.up);
    const [stable, sudden] = [neededOver(WINDOW_SECONDS.stable), neededOver(WINDOW_SECONDS.panic)];
    if (sudden >= PANIC_THRESHOLD * ready) panic = { at: now, count: panic?.count ?? 0 };
    else if (panic && now - panic.at > WINDOW_SECONDS.stable) panic = undefined;
    if (!panic) return limited(stable);
    // The count never falls during a panic.
    panic.count = Math.max(panic.count, limited(stable), limited(sudden));
    return panic.count;
  };
}
