import { type Blend, blended, copyBlend, emptyBlend, fitBlend } from './blend.ts';
import { addError, copyErrors, type Errors, noErrors, type RootForecast, scaleOf, usualError } from './errors.ts';
import { smooth } from './numbers.ts';
import {
  CLOCK_SEASONS,
  type Cycles,
  copyCycles,
  emptyProfile,
  extendCycles,
  extendProfile,
  type LocalInterval,
  noCycles,
  type Profile,
  usualAt,
} from './seasons.ts';
import { copyTrack, emptyTrack, extendTrack, forecastersOf, movedTo, type Track, type Usual } from './track.ts';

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

/** Returns a model that has also learned these values. They change one copy, since copying costs more than learning. */
export function learnValues(
  original: Model,
  values: readonly { value: number; at: LocalInterval | undefined }[],
): Model {
  const model: Model = {
    ...original,
    track: copyTrack(original.track),
    profiles: original.profiles.slice(),
    cycles: copyCycles(original.cycles),
    blend: copyBlend(original.blend),
    errors: copyErrors(original.errors),
    misses: original.misses.map((miss) => ({ ...miss })),
  };
  for (const { value, at } of values) {
    const root = Math.sqrt(value);
    const step = stepAfter(model, model.track, at);
    if (at) learnClockSeasons(model, step, root, at);
    const newLevel = model.track.count > 0 ? learnError(model, original, step, root) : undefined;
    extendCycles(model.cycles, model.track.recent, model.track.count, value);
    extendTrack(model.track, value, step.usual);
    if (newLevel !== undefined) model.track = movedTo(model.track, newLevel);
    model.peak = Math.max(model.peak, root);
  }
  return model;
}

function learnClockSeasons(
  { track, errors, profiles, misses }: Model,
  step: Step,
  root: number,
  at: LocalInterval,
): void {
  const ceiling = track.count > 10 ? track.slow + SPIKE * usualError(errors) : root;
  CLOCK_SEASONS.forEach((season, i) => {
    profiles[i] = extendProfile(profiles[i] as Profile, season, at, Math.min(root, ceiling));
    const usual = step.usual[i];
    const miss = misses[i];
    if (usual === undefined || !miss) return;
    miss.season = smooth(miss.season, Math.abs(root - usual), MISS_RATE);
    miss.mean = smooth(miss.mean, Math.abs(root - track.lasting), MISS_RATE);
  });
}

/** Learns from how far `step` missed `root`. Returns the new level at a change point. */
function learnError(model: Model, original: Model, step: Step, root: number): number | undefined {
  const { track, errors } = model;
  const error = root - step.root;
  const scale = scaleOf(errors);
  const { test, newLevel } = testForChange(model.change, error / usualError(errors), root);
  const hasChanged = newLevel !== undefined;
  const weight = Math.min(1, (OUTLIER * scale) / Math.abs(error)) / (scale * scale);
  fitBlend(model.blend, step.forecasters, root - track.level, weight, hasChanged ? KEPT_AT_CHANGE : 1);
  addError(errors, original.errors, step, error);
  model.change = test;
  model.changedAgo = hasChanged ? 0 : model.changedAgo === null ? null : model.changedAgo + 1;
  return newLevel;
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
