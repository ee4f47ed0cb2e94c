import { smooth } from './numbers.ts';
import { LONGEST_CYCLE } from './seasons.ts';

const RATES = { quick: 0.4, level: 0.12, slow: 0.03, lasting: 0.005, baseline: 0.001 };

/** Recent demand and its moving averages. Unlike the rest of the model, it can be advanced on forecasts. */
export interface Track {
  /** Demand itself, oldest first. The other fields are in square roots, whose errors have one size at any level. */
  recent: number[];
  count: number;
  quick: number;
  level: number;
  slow: number;
  lasting: number;
  /** The one average that a change point does not move. */
  baseline: number;
  /** How far demand was above each clock season's usual value: last time, and as a fast and a slow average. */
  offsets: { last: number; lately: number; lasting: number }[];
}

/** Each clock season's usual value for an interval, where it has one. */
export type Usual = readonly (number | undefined)[];

export function emptyTrack(seasons: number): Track {
  const offsets = Array.from({ length: seasons }, () => ({ last: 0, lately: 0, lasting: 0 }));
  return { recent: [], count: 0, quick: 0, level: 0, slow: 0, lasting: 0, baseline: 0, offsets };
}

export function copyTrack(track: Track): Track {
  return { ...track, recent: track.recent.slice(), offsets: track.offsets.map((offset) => ({ ...offset })) };
}

/** Changes `track`. */
export function extendTrack(track: Track, value: number, usual: Usual): void {
  const root = Math.sqrt(value);
  const count = ++track.count;
  if (track.recent.length >= 2 * LONGEST_CYCLE) track.recent.shift();
  track.recent.push(value);
  track.quick = smooth(track.quick, root, RATES.quick, count);
  track.level = smooth(track.level, root, RATES.level, count);
  track.slow = smooth(track.slow, root, RATES.slow, count);
  track.lasting = smooth(track.lasting, root, RATES.lasting, count);
  track.baseline = smooth(track.baseline, root, RATES.baseline, count);
  track.offsets.forEach((offset, i) => {
    const last = root - (usual[i] ?? Number.NaN);
    if (Number.isNaN(last)) return;
    offset.last = last;
    offset.lately = smooth(offset.lately, last, RATES.level);
    offset.lasting = smooth(offset.lasting, last, RATES.lasting);
  });
}

/** After a change point, the averages start from the new level instead of creeping towards it. */
export function movedTo(track: Track, level: number): Track {
  const offsets = track.offsets.map(({ last }) => ({ last, lately: last, lasting: last }));
  return { ...track, quick: level, level, slow: level, lasting: level, offsets };
}

/** Returns each forecaster's guess at the next square root, minus the level. A forecaster with no data gives 0. */
export function forecastersOf(track: Track, usual: Usual, season: number): number[] {
  const { recent, level } = track;
  const ago = (lag: number): number =>
    lag > recent.length ? 0 : Math.sqrt(recent[recent.length - lag] as number) - level;
  const last = ago(1);
  const forecasts = [last, ago(2), ago(3), track.quick - level, track.slow - level, track.lasting - level];
  for (const [i, offset] of track.offsets.entries()) {
    const expected = usual[i];
    const departure = (by: number, from = 0): number => (expected === undefined ? 0 : expected + by - level - from);
    forecasts.push(departure(offset.last, last), departure(offset.lately), departure(offset.lasting));
  }
  if (season > 0) forecasts.push(ago(season), ago(2 * season), ago(season + 1));
  else forecasts.push(0, 0, 0);
  return forecasts;
}
