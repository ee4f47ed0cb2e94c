import { type Blend, blended, emptyBlend, fitBlend } from './blend.ts';
import { addError, type Errors, noErrors, type RootForecast, scaleOf, usualError } from './errors.ts';
import { smooth } from './numbers.ts';
import {
  CLOCK_SEASONS,
  type Cycles,
  emptyProfile,
  extendCycles,
  extendProfile,
  type LocalInterval,
  noCycles,
  type Profile,
  usualAt,
} from './seasons.ts';
import { emptyTrack, extendTrack, forecastersOf, movedTo, type Track, type Usual } from './track.ts';

// These are in units of the usual error. One spike counts as CLIP at most and so is no change; four in a row can be.
const SLACK = 1;
const CLIP = 4;
const ALARM = 10;

/** One side of a cumulative-sum test: evidence that the level has moved, and the values since it began to gather. */
interface CusumSide {
  evidence: number;
  sum: number;
  count: number;
}

interface ChangeTest {
  up: CusumSide;
  down: CusumSide;
}

const NO_EVIDENCE: CusumSide = { evidence: 0, sum: 0, count: 0 };
const NO_CHANGE: ChangeTest = { up: NO_EVIDENCE, down: NO_EVIDENCE };

function accumulate(side: CusumSide, miss: number, value: number): CusumSide {
  const evidence = side.evidence + Math.min(miss, CLIP) - SLACK;
  return evidence > 0 ? { evidence, sum: side.sum + value, count: side.count + 1 } : NO_EVIDENCE;
}

/** `miss` is the forecast's error, in units of the usual error. `newLevel` is returned at a change point. */
function testForChange(test: ChangeTest, miss: number, value: number): { test: ChangeTest; newLevel?: number } {
  const [up, down] = [accumulate(test.up, miss, value), accumulate(test.down, -miss, value)];
  const moved = [up, down].find(({ evidence }) => evidence > ALARM);
  return moved ? { test: NO_CHANGE, newLevel: moved.sum / moved.count } : { test: { up, down } };
}

// In units of the expected error: a miss beyond OUTLIER is fitted with less weight, and seasons learn at most SPIKE.
const OUTLIER = 2.5;
const SPIKE = 18;
const KEPT_AT_CHANGE = 0.9;
const MISS_RATE = 0.002;
// This applies to square roots, so a forecast is never over four times the highest demand seen.
const MAX_OVER_PEAK = 2;

export interface Model {
  track: Track;
  profiles: Profile[];
  cycles: Cycles;
  blend: Blend;
  errors: Errors;
  change: ChangeTest;
  /** How many intervals ago the last change point was found, if one has been. */
  changedAgo: number | null;
  /** For each clock season, the mean error of its usual value and that of the lasting mean, over the same intervals. */
  misses: { season: number; mean: number }[];
  /** The square root of the highest demand seen. */
  peak: number;
}

export function emptyModel(): Model {
  const track = emptyTrack(CLOCK_SEASONS.length);
  return {
    track,
    profiles: CLOCK_SEASONS.map(emptyProfile),
    cycles: noCycles(),
    blend: emptyBlend(forecastersOf(track, [], 0).length),
    errors: noErrors(),
    change: NO_CHANGE,
    changedAgo: null,
    misses: CLOCK_SEASONS.map(() => ({ season: 0, mean: 0 })),
    peak: 0,
  };
}

export interface Step extends RootForecast {
  demand: number;
  usual: Usual;
  forecasters: number[];
}

/** Forecasts the interval that follows `track`. */
export function stepAfter(model: Model, track: Track, at: LocalInterval | undefined): Step {
  const usual = at ? CLOCK_SEASONS.map((season, i) => usualAt(model.profiles[i] as Profile, season, at)) : [];
  const { exact, season } = model.cycles;
  const forecasters = forecastersOf(track, usual, season);
  const root = Math.min(Math.max(track.level + blended(model.blend, forecasters), 0), MAX_OVER_PEAK * model.peak);
  const demand = exact > 0 ? Number(track.recent.at(-exact)) : root * root;
  return { root, demand, usual, forecasters, idle: track.recent.at(-1) === 0 };
}

export function learnValue(model: Model, value: number, at: LocalInterval | undefined): Model {
  const { track, errors } = model;
  const root = Math.sqrt(value);
  const step = stepAfter(model, track, at);
  const ceiling = track.count > 10 ? track.slow + SPIKE * usualError(errors) : root;
  const next: Model = {
    ...model,
    track: extendTrack(track, value, step.usual),
    profiles: model.profiles.map((profile, i) => {
      const season = CLOCK_SEASONS[i];
      return at && season ? extendProfile(profile, season, at, Math.min(root, ceiling)) : profile;
    }),
    cycles: extendCycles(model.cycles, track.recent, track.count, value),
    misses: model.misses.map((miss, i) => {
      const usual = step.usual[i];
      const towards = (mean: number, guess: number): number => smooth(mean, Math.abs(root - guess), MISS_RATE);
      return usual === undefined
        ? miss
        : { season: towards(miss.season, usual), mean: towards(miss.mean, track.lasting) };
    }),
    peak: Math.max(model.peak, root),
  };
  if (track.count === 0) return next;

  const error = root - step.root;
  const scale = scaleOf(errors);
  const { test, newLevel } = testForChange(model.change, error / usualError(errors), root);
  const hasChanged = newLevel !== undefined;
  const weight = Math.min(1, (OUTLIER * scale) / Math.abs(error)) / (scale * scale);
  next.blend = fitBlend(model.blend, step.forecasters, root - track.level, weight, hasChanged ? KEPT_AT_CHANGE : 1);
  next.errors = addError(errors, step, error);
  next.change = test;
  next.changedAgo = hasChanged ? 0 : model.changedAgo === null ? null : model.changedAgo + 1;
  if (hasChanged) next.track = movedTo(next.track, newLevel);
  return next;
}

/** Names the seasons found, for the user. The forecast itself weighs every season by how well it has done. */
export function seasonsOf({ cycles, misses, profiles }: Model): string[] {
  let best = 0.9;
  const ofClock = CLOCK_SEASONS.filter((_, i) => {
    const { season = 0, mean = 0 } = misses[i] ?? {};
    const hasRepeated = Number(profiles[i]?.visits[Number(profiles[i]?.open.slot)]) >= 2;
    const isCloser = hasRepeated && season < best * mean;
    if (isCloser) best = (0.9 * season) / mean;
    return isCloser;
  });
  const lag = cycles.exact || cycles.season;
  return [...ofClock.map(({ name }) => name), ...(lag > 0 ? [`every ${lag}`] : [])];
}
