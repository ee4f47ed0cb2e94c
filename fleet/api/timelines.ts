import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Decision } from '../../lib/model/decision.ts';
import type { ServiceSite } from '../../lib/model/events.ts';
import { MOST_DECISIONS, MOST_SPANS, type Range } from '../../lib/model/range.ts';
import { mergeResponses, responseFigures } from '../../lib/model/response-figures.ts';
import type { ResponseFigures, ResponseSeries } from '../../lib/model/response-series.ts';
import { type ChartSeries, SERIES_COLUMNS, type SeriesColumn } from '../../lib/model/series.ts';
import type { StageSpan, Timeline } from '../../lib/model/timeline.ts';
import { sum } from '../../lib/support/counts.ts';
import { type CycleStore, figureOf, type ResponseStore, ROLLUP_MS, type Step } from '../state/index.ts';
import { outcomesIn } from './outcomes.ts';

/** About 10 ms of reading, between which the loop goes on. */
const INTERVALS_PER_READ = 4000;
const MOST_STARTS = 1000;

type Grid = Pick<ChartSeries, 'step' | 'time'>;

/** Steps start at multiples of their length, so that a range that moves with the clock keeps its points. */
export function gridOf({ from, to }: Range, interval: number, points: number): Grid {
  const intervalMs = Math.round(interval * 1000);
  const step = Math.ceil((to - from) / (points - 1) / intervalMs) * intervalMs;
  const first = Math.floor(from / step) * step;
  return { step, time: Array.from({ length: Math.ceil((to - first) / step) }, (_, index) => first + index * step) };
}

function shareOf(steps: Step[], part: keyof Step, whole: keyof Step): number | null {
  const total = (key: keyof Step): number => sum(steps.map((step) => Number(step[key])));
  return total(whole) > 0 ? total(part) / total(whole) : null;
}

/** Reads the steps of a grid a few at a time. `interval` is the seconds that one stored row covers. */
async function readSteps<Each>(
  { step, time }: Grid,
  to: number,
  interval: number,
  read: (part: Range) => Each[],
): Promise<Each[]> {
  const stride = Math.ceil((INTERVALS_PER_READ * interval * 1000) / step) * step;
  const steps: Each[] = [];
  for (let from = time[0] ?? to; from < to; from += stride) {
    if (from !== time[0]) await nextTurn();
    steps.push(...read({ from, to: Math.min(from + stride, to) }));
  }
  return steps;
}

export async function readSeries(
  store: CycleStore,
  subject: ServiceSite,
  range: Range,
  { interval, points }: { interval: number; points: number },
): Promise<Omit<ChartSeries, 'awaitedFrom'>> {
  const { step, time } = gridOf(range, interval, points);
  const steps = await readSteps({ step, time }, range.to, interval, (part) => store.steps(subject, part, step));
  const byStart = new Map(steps.map((each) => [each.start, each]));
  const columns = SERIES_COLUMNS.map((name) => [name, time.map((start) => byStart.get(start)?.[name] ?? null)]);
  const startups = store.startups(subject, range, MOST_STARTS);
  return {
    ...range,
    step,
    time,
    ...(Object.fromEntries(columns) as Pick<ChartSeries, SeriesColumn>),
    summary: {
      unserved: shareOf(steps, 'shortfallSum', 'suppliedDemand'),
      forecastError: shareOf(steps, 'errorSum', 'foretoldDemand'),
      startup: figureOf(startups)?.median ?? null,
      starts: startups.length,
    },
  };
}

/** Percentiles cannot be averaged, so each step's are taken from the sum of its histograms. */
export async function readResponses(
  store: ResponseStore,
  subject: ServiceSite,
  range: Range,
  { interval, points }: { interval: number; points: number },
): Promise<Omit<ResponseSeries, 'seen' | 'stated'>> {
  const isLong = interval * 1000 < ROLLUP_MS && range.to - range.from > (points * ROLLUP_MS) / 2;
  const [rows, seconds] = isLong ? (['rollup', ROLLUP_MS / 1000] as const) : (['interval', interval] as const);
  const grid = gridOf(range, seconds, points);
  const steps = await readSteps(grid, range.to, seconds, (part) => store.steps(subject, part, grid.step, rows));
  const byStart = new Map(steps.map((each) => [each.start, responseFigures(each)]));
  const column = (name: keyof ResponseFigures): (number | null)[] =>
    grid.time.map((start) => byStart.get(start)?.[name] ?? null);
  return {
    ...range,
    ...grid,
    requests: column('requests'),
    median: column('median'),
    p99: column('p99'),
    errors: column('errors'),
    summary: responseFigures(mergeResponses(steps)),
  };
}

export interface TimelineSource {
  store: CycleStore;
  /** The spans that have not ended. */
  current: StageSpan[];
  now: number;
}

/** An outcome may lie beyond the range that ends at `to`, so it is read from spans of its own. */
function withOutcomes(
  { store, current, now }: TimelineSource,
  subject: ServiceSite,
  decisions: Decision[],
  to: number,
): Timeline['decisions'] {
  const changes = decisions.filter(({ before, after }) => before !== after);
  if (!changes[0]) return decisions;
  const following = store.firstChange(subject, { from: to, to: now + 1 });
  const range = { from: changes[0].time, to: following ?? now };
  const outcomeOf = outcomesIn([...store.servingSpans(subject, range, 2 * MOST_SPANS), ...current]);
  return decisions.map((decision) => {
    const at = changes.indexOf(decision);
    // The site's own instances say nothing of a change that other sites have a part in.
    if (at < 0 || decision.runs !== undefined) return decision;
    return { ...decision, outcome: outcomeOf(decision, changes[at + 1]?.time ?? following, now) };
  });
}

export function readTimeline(
  source: TimelineSource,
  subject: ServiceSite,
  asked: Range,
  which: 'changes' | 'all',
): Timeline {
  const { store, current, now } = source;
  const { to } = asked;
  const ended = store.spans(subject, asked, MOST_SPANS + 1);
  const newest = store.actions(subject, asked, MOST_SPANS + 1);
  // All that came after the first one left out are here, so from then on the picture is whole.
  const cuts = [ended[MOST_SPANS]?.to, newest[MOST_SPANS]?.time].filter((time) => typeof time === 'number');
  const from = Math.min(Math.max(asked.from, ...cuts), to - 1);
  const spans = [...ended.slice(0, MOST_SPANS), ...current]
    .filter((span) => span.from < to && (span.to ?? to) > from)
    .sort((a, b) => a.from - b.from);
  const actions = newest
    .slice(0, MOST_SPANS)
    .filter(({ time }) => time >= from)
    .reverse();
  const decisions = withOutcomes(source, subject, store.decisions(subject, { from, to }, which, MOST_DECISIONS), to);
  return { from, to, now, isCut: cuts.length > 0, spans, actions, decisions };
}
