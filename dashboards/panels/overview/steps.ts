import uPlot from 'uplot';
import type { ChartSeries } from '../../../lib/model/series.ts';
import type { Span } from '../parts/span.ts';

const LEAST_STEPS = 12;

/** uPlot ends a line where its last step begins. So the line is extended to the edge, and cut where that step ends. */
export const STEPPED: uPlot.Series = {
  paths: uPlot.paths.stepped?.({ align: 1, alignGaps: 1, extend: true } as uPlot.Series.SteppedPathBuilderOpts),
  gaps(chart, _series, _first, last, gaps) {
    const end = chart.valToPos(chart.data[0][last + 1] ?? 0, 'x', true);
    return [...gaps, [Math.round(end), chart.bbox.left + chart.bbox.width]];
  },
};

/**
 * Returns the time that the Overview's charts share. It leaves out the steps that await their count, and with
 * `fitsData` the time before the service began.
 */
export function shownSpan({ from, time, step, awaitedFrom, demand }: ChartSeries, fitsData: boolean): Span {
  const began = demand.findIndex((each) => each !== null);
  const first = fitsData ? Math.max(Math.min(began - 1, time.length - LEAST_STEPS), 0) : 0;
  const last = time.findLast((start, index) => start <= awaitedFrom || demand[index] !== null);
  return { from: time[first] ?? from, to: (last ?? from) + step };
}

/** Returns a chart's data: the steps that overlap the span, and one more point to end the last. */
export function stepsIn(
  { from, to }: Span,
  { time, step }: Pick<ChartSeries, 'time' | 'step'>,
  columns: (number | null)[][],
): uPlot.AlignedData {
  const isShown = time.map((start) => start + step > from && start < to);
  const shown = <Value>(column: Value[]): Value[] => column.filter((_, index) => isShown[index]);
  const starts = shown(time).map((start) => Math.max(start, from));
  return [[...starts, to], ...columns.map((column) => [...shown(column), null])];
}
