import { type DemandRun, endOf, resample, wholeIntervals } from '../../../lib/model/resample.ts';
import { isoTime } from '../../charts/format.ts';
import { alignToGrid, findGrid } from './grid.ts';
import { meaningOf, type TraceSeries, toCounts } from './series.ts';
import { type Demands, invalid, MAX_TRACE_ROWS, type TraceSource } from './source.ts';
import type { CountedRequests } from './tally.ts';

/** Requests in consecutive intervals. The start and the interval are missing if the file does not give them. */
export type TraceCounts = Pick<DemandRun, 'demand'> & Partial<CountedRequests>;

const MAX_SUMMED_VALUES = 50_000_000;

/** Adds the series up. Pods' series come and go, so an interval is a gap only if no series has a value for it. */
export function combine(source: TraceSource, all: TraceSeries[], isQuery: boolean): TraceCounts {
  const cells = [...new Set(all.map(({ times }) => times ?? []))].flat();
  const grid = cells.length > 0 ? findGrid(source, cells) : undefined;
  const interval = grid?.step ? grid.step / 1000 : source.options.interval;
  if (all.length * (grid?.length ?? 0) > MAX_SUMMED_VALUES) {
    const problem = `${source.path} has more than the limit of ${MAX_SUMMED_VALUES} values to add up, gaps included.`;
    throw invalid(problem, 'Sum the series in the query.');
  }
  const demand: Demands = [];
  for (const series of all) {
    const meaning = meaningOf(source, series, isQuery);
    const values = grid && series.times ? alignToGrid(source, grid, series, meaning) : series.values;
    for (const [index, count] of toCounts(source, values, meaning, interval).entries()) {
      demand[index] = count === null ? (demand[index] ?? null) : (demand[index] ?? 0) + count;
    }
  }
  if (all.length > 1) source.notes.push(`The demand is the sum of ${all.length} series.`);
  const wanted = source.options.interval;
  if (grid && interval && wanted && wanted !== interval) {
    return changeInterval(source, { start: grid.start, interval, demand }, wanted);
  }
  return { start: grid?.start, interval, demand };
}

/** Resamples to another interval, and leaves out a first and a last one that the rows cover only in part. */
function changeInterval({ path, options, notes }: TraceSource, run: DemandRun, interval: number): DemandRun {
  const { start, length } = wholeIntervals(run, interval);
  if (length < 1) throw invalid(`${path} has no whole interval of ${interval} s.`, 'Use a shorter --interval.');
  if (length > MAX_TRACE_ROWS) {
    const problem = `${path} has more than the limit of ${MAX_TRACE_ROWS} intervals of ${interval} s.`;
    throw invalid(problem, 'Use a longer --interval.');
  }
  notes.push(
    interval > run.interval
      ? `Rows of ${run.interval} s are ${options.isCpu ? 'averaged' : 'summed'} into intervals of ${interval} s.`
      : `Rows of ${run.interval} s are spread evenly over intervals of ${interval} s, which hides any bursts in them.`,
  );
  if (start > run.start || start + length * Math.round(interval * 1000) < endOf(run))
    notes.push('Partial intervals at the ends are left out.');
  if (interval > run.interval && run.demand.includes(null)) {
    notes.push('An interval that lacks up to half of its rows is scaled up from the rest.');
  }
  return resample(run, interval, options.isCpu);
}

/** Returns a note on the gaps, or undefined if there are none. */
export function describeGaps({ start, interval, demand }: TraceCounts): string | undefined {
  let [gaps, stretch, longest, longestEnd] = [0, 0, 0, 0];
  for (const [row, value] of demand.entries()) {
    stretch = value === null ? stretch + 1 : 0;
    if (value === null) gaps++;
    if (stretch > longest) [longest, longestEnd] = [stretch, row];
  }
  if (gaps === 0) return undefined;
  const row = longestEnd - longest + 1;
  const from = start === undefined ? `row ${row + 1}` : isoTime(start + row * Math.round((interval ?? 0) * 1000));
  return `Gaps: ${gaps} of ${demand.length} intervals have no data. The longest run is ${longest}, from ${from}.`;
}
