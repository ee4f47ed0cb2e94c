import type { Sample } from '../../../lib/model/events.ts';
import type { Trace } from '../trace.ts';

export interface Counted {
  /** The interval's start, in Unix milliseconds. */
  time: number;
  /** In seconds. */
  interval: number;
  demand: number;
}

/** What a replay sends. Gaps are left out, and show in the times. */
export interface Recording {
  rows: Counted[];
  gaps: number;
  notes: string[];
}

export function recordingOfSamples(samples: Pick<Sample, keyof Counted>[], notes: string[] = []): Recording {
  const rows = samples.flatMap(({ time, interval, demand }) => (demand === null ? [] : { time, interval, demand }));
  return { rows, gaps: samples.length - rows.length, notes };
}

/** A trace with no times starts at the Unix epoch. */
export function recordingOfTrace(trace: Trace, usualInterval: number): Recording {
  const { rows, interval = usualInterval, notes } = trace;
  const assumed = trace.interval === undefined ? [`The trace has no step, so each row is taken as ${interval} s.`] : [];
  const step = Math.round(interval * 1000);
  const samples = rows.map(({ time, demand }, row) => ({ time: time ?? row * step, interval, demand }));
  return recordingOfSamples(samples, [...notes, ...assumed]);
}
