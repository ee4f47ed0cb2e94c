import { intervalEnd, intervalStart } from '../../lib/model/interval.ts';
import type { Cancel, Clock } from '../../lib/support/clock.ts';
import type { Tick } from './counts.ts';

/** An instant on two clocks, in milliseconds: the wall clock names intervals, and the steady one shows it step. */
export interface Moment {
  wall: number;
  steady: number;
}

const LONGEST_TOLERANCE_MS = 2500;

/** Judges the interval in which counting began at `opened`; undefined if it is not over yet. */
function closeInterval(opened: Moment, now: Moment, interval: number): Tick | undefined {
  const tick = { time: intervalStart(opened.wall, interval), interval };
  const tolerance = Math.min(interval * 250, LONGEST_TOLERANCE_MS);
  const step = now.wall - opened.wall - (now.steady - opened.steady);
  if (Math.abs(step) > tolerance) return { ...tick, gapReason: 'the clock stepped' };
  const late = now.wall - intervalEnd(opened.wall, interval);
  if (late < 0) return undefined;
  if (opened.wall - tick.time > tolerance) return { ...tick, gapReason: 'counting began part way through it' };
  return late > tolerance ? { ...tick, gapReason: 'the orchestrator was stalled at its end' } : tick;
}

/** Ticks once at the end of each interval, and never to catch up. Returns the function that stops it. */
export function startTicking(interval: number, clock: Clock, onTick: (tick: Tick) => void): Cancel {
  const read = (): Moment => ({ wall: clock.now(), steady: clock.monotonic() });
  let opened = read();
  let cancel: Cancel;
  const wake = (): void => {
    const now = read();
    const tick = closeInterval(opened, now, interval);
    if (tick) opened = now;
    cancel = clock.after(intervalEnd(opened.wall, interval) - now.wall, wake);
    if (tick) onTick(tick);
  };
  wake();
  return () => cancel();
}
