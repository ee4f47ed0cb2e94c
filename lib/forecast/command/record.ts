import { randomUUID } from 'node:crypto';
import type { Moment } from '../predictor.ts';
import { addToWindow, emptyWindow, type SampleWindow, samplesIn } from '../window.ts';
import type { CommandRequest } from './protocol.ts';

/** How far a series has come. */
export interface SeriesPosition {
  /** A random ID, which tells a restarted series from the earlier one with the same name. */
  run: string;
  count: number;
}

/** The latest demand of one series. The command holds the model, and this record can train it again after a restart. */
export interface DemandRecord extends SeriesPosition {
  window: SampleWindow<number | null>;
  /** The time of the last value. */
  moment: Moment | null;
}

export function startRecord(): DemandRecord {
  return { run: randomUUID(), count: 0, window: emptyWindow(), moment: null };
}

export function withValue(record: DemandRecord, value: number, moment: Moment | undefined, size: number): DemandRecord {
  const window = addToWindow(record.window, value, size);
  return { run: record.run, count: record.count + 1, window, moment: moment ?? null };
}

export function withGap({ run, count, window, moment }: DemandRecord, missing: number, size: number): DemandRecord {
  const gap = new Array<null>(Math.min(missing, size)).fill(null);
  return {
    run,
    count: count + missing,
    window: { older: samplesIn(window, size).concat(gap).slice(-size), newer: [] },
    moment: moment && { ...moment, time: moment.time + missing * moment.interval * 1000 },
  };
}

/** Returns the values to send to a command that has learned the series up to `sent`. */
export function unsentValues(
  { run, count, window, moment }: DemandRecord,
  sent: SeriesPosition | undefined,
  size: number,
): Pick<CommandRequest, 'reset' | 'values' | 'time' | 'interval'> {
  const when = { time: moment?.time ?? null, interval: moment?.interval ?? null };
  const kept = samplesIn(window, size);
  const unsent = sent?.run === run ? count - sent.count : -1;
  if (unsent >= 0 && unsent <= kept.length) return { reset: false, values: kept.slice(kept.length - unsent), ...when };
  const firstCounted = kept.findIndex((value) => value !== null);
  return { reset: true, values: kept.slice(Math.max(firstCounted, 0)), ...when };
}
