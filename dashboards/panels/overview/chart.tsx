import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import uPlot from 'uplot';
import type { ChartSeries } from '../../../lib/model/series.ts';
import { formatCount } from '../parts/format.ts';
import type { Span } from '../parts/span.ts';
import { TimeChart } from '../parts/time-chart.tsx';

const RED = '#d55e00';
const [SHORTFALL, CAPACITY, DEMAND] = [1, 2, 3];
const LEAST_STEPS = 12;
const steps = uPlot.paths.stepped?.({ align: 1, alignGaps: 1 });

/** Away from the pointer, the whole legend is of the last interval that was counted, so that its figures add up. */
function shownIndex({ data }: uPlot, index: number | null): number {
  return index ?? Array.from(data[DEMAND] ?? []).findLastIndex((demand) => demand !== null);
}

const value: uPlot.Series.Value = (chart, _value, series, index) =>
  formatCount(chart.data[series]?.[shownIndex(chart, index)]);

function shortfallAt(chart: uPlot, index: number | null): string {
  const [{ data }, at] = [chart, shownIndex(chart, index)];
  const [top, capacity] = [data[SHORTFALL]?.[at], data[CAPACITY]?.[at]];
  return formatCount(capacity == null ? null : (top ?? capacity) - capacity);
}

const columnOf = (index: number): uPlot.Series.BarsPathBuilderFacet => ({
  unit: 1,
  values: ({ data }) => data[index] as number[],
});

// Shortfall stands on top of capacity, so its column holds the sum of the two.
const LINES: uPlot.Series[] = [
  {
    label: 'Shortfall',
    stroke: RED,
    fill: RED,
    width: 0,
    paths: uPlot.paths.bars?.({
      align: 1,
      size: [1, Number.POSITIVE_INFINITY, 2],
      disp: { y0: columnOf(CAPACITY), y1: columnOf(SHORTFALL) },
    }),
    value: (chart, _top, _series, index) => shortfallAt(chart, index),
  },
  { label: 'Ready capacity', stroke: '#56b4e9', fill: '#d5ebf8', width: 1.5, paths: steps, value },
  { label: 'Demand', stroke: '#14202a', width: 2, paths: steps, value },
  { label: 'Forecast', stroke: '#0072b2', width: 2, dash: [5, 4], paths: steps, value },
];

/** Returns the chart's columns, with one more point to end the last step. */
function columnsOf(
  { time, step, demand, forecast, capacity, shortfall }: ChartSeries,
  first: number,
): uPlot.AlignedData {
  const tops = shortfall.map((lack, index) => (lack ? lack + (capacity[index] ?? 0) : null));
  const ended = [tops, capacity, demand, forecast].map((column) => [...column.slice(first), null]);
  return [[...time.slice(first), (time.at(-1) ?? 0) + step], ...ended];
}

interface DemandChartProps {
  series: ChartSeries;
  /** Whether to leave out the time before the service began. */
  fitsData: boolean;
  onZoom(span: Span): void;
}

export function DemandChart({ series, fitsData, onZoom }: DemandChartProps): VNode {
  const began = series.demand.findIndex((demand) => demand !== null);
  const first = fitsData ? Math.max(Math.min(began - 1, series.time.length - LEAST_STEPS), 0) : 0;
  const data = useMemo(() => columnsOf(series, first), [series, first]);
  const label = 'Demand, forecast, ready capacity and shortfall over time';
  return <TimeChart series={LINES} data={data} height={300} label={label} onZoom={onZoom} />;
}
