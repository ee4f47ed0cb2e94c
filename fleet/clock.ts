import { intervalEnd, intervalStart } from '../lib/model/interval.ts';

/** One instant on two clocks, in milliseconds: the wall clock names intervals, and the steady one shows it step. */
export interface Moment {
  wall: number;
  steady: number;
}

export interface Tick {
  /** The start of the interval that ended. */
  time: number;
  interval: number;
  /** Why its counts do not cover exactly that interval. */
  flaw?: string;
}

const LONGEST_TOLERANCE_MS = 2500;

/** Judges the interval in which counting began at `opened`; undefined if it is not over yet. */
export function closeInterval(opened: Moment, now: Moment, interval: number): Tick | undefined {
  const tick = { time: intervalStart(opened.wall, interval), interval };
  const tolerance = Math.min(interval * 250, LONGEST_TOLERANCE_MS);
  const step = now.wall - opened.wall - (now.steady - opened.steady);
  if (Math.abs(step) > tolerance) return { ...tick, flaw: 'the clock stepped' };
  const late = now.wall - intervalEnd(opened.wall, interval);
  if (late < 0) return undefined;
  if (opened.wall - tick.time > tolerance) return { ...tick, flaw: 'counting began part way through it' };
  return late > tolerance ? { ...tick, flaw: 'the orchestrator was stalled at its end' } : tick;
}

export function systemMoment(): Moment {
  return { wall: Date.now(), steady: performance.now() };
}

/** Ticks once at the end of each interval, and never to catch up. Returns the function that stops it. */
export function startClock(
  interval: number,
  onTick: (tick: Tick) => void,
  read: () => Moment = systemMoment,
): () => void {
  let opened = read();
  let timer: NodeJS.Timeout;
  const wake = (): void => {
    const now = read();
    const tick = closeInterval(opened, now, interval);
    if (tick) opened = now;
    timer = setTimeout(wake, intervalEnd(opened.wall, interval) - now.wall);
    if (tick) onTick(tick);
  };
  wake();
  return () => clearTimeout(timer);
}
