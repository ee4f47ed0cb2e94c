import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import uPlot from 'uplot';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { ChartSeries } from '../../../lib/model/series.ts';
import { UNIT_NAMES } from '../../../lib/model/status-text.ts';
import { formatCount, formatDuration } from '../parts/format.ts';
import { Card, Notice } from '../parts/index.tsx';
import type { Span } from '../parts/span.ts';
import { TimeChart } from '../parts/time-chart.tsx';
import { STEPPED, stepsIn } from './steps.ts';

const RED = 'var(--et-red)';
const [SHORTFALL, CAPACITY] = [1, 2];

/** Away from the pointer, the whole legend is of the last interval that was counted, so that its figures add up. */
function shownIndex({ data }: uPlot, index: number | null): number {
  return index ?? Array.from(data.at(-DEMAND_LINES.length) ?? []).findLastIndex((demand) => demand !== null);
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

const DEMAND_LINES: uPlot.Series[] = [
  { label: 'Demand', stroke: 'var(--et-text)', width: 2, ...STEPPED, value },
  { label: 'Forecast', stroke: 'var(--et-blue)', width: 2, dash: [5, 4], ...STEPPED, value },
];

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
  { label: 'Ready capacity', stroke: 'var(--et-sky)', fill: 'var(--et-area)', width: 1.5, ...STEPPED, value },
  ...DEMAND_LINES,
];

function columnsOf({ demand, forecast, capacity, shortfall }: ChartSeries, hasCapacity: boolean): (number | null)[][] {
  const tops = shortfall.map((lack, index) => (lack ? lack + (capacity[index] ?? 0) : null));
  return hasCapacity ? [tops, capacity, demand, forecast] : [demand, forecast];
}

function unitOf({ step }: ChartSeries, service: ServiceStatus | undefined, interval: number): string {
  const name = service ? UNIT_NAMES[service.unit] : 'demand';
  const unit = service?.unit === 'cpu' ? name : `${name} per interval of ${formatDuration(interval * 1000)}`;
  return step > interval * 1000 ? `${unit}, averaged over ${formatDuration(step)}` : unit;
}

interface DemandCardProps {
  series: ChartSeries;
  span: Span;
  service?: ServiceStatus;
  /** In seconds. */
  interval: number;
  onZoom(span: Span): void;
}

function Caption({ service, hasCapacity }: { service?: ServiceStatus; hasCapacity: boolean }): VNode {
  return (
    <small class="et-hint">
      A break in the demand is an interval without a count. The forecast is what was predicted for the same interval.
      {hasCapacity &&
        ' Ready capacity is that of the instances in DNS at the interval’s middle. Shortfall is demand beyond that' +
          ' capacity, taken before any averaging; those clients may still have been served, slowly.'}
      {hasCapacity && service?.learned && ' Both are estimates from the learned rate, once there is one.'}
      {service?.sites && ' The chart shows this site’s clients, wherever they were served.'}
    </small>
  );
}

export function DemandCard({ series, span, service, interval, onZoom }: DemandCardProps): VNode {
  // A service that has yet to learn its rate has no capacity, and so no shortfall.
  const hasCapacity = series.capacity.some((capacity) => capacity !== null);
  const data = useMemo(() => stepsIn(span, series, columnsOf(series, hasCapacity)), [series, span, hasCapacity]);
  const [title, lines, label] = hasCapacity
    ? ['Demand and capacity', LINES, 'Demand, forecast, ready capacity and shortfall over time']
    : ['Demand', DEMAND_LINES, 'Demand and forecast over time'];
  return (
    <Card title={title} actions={<small>{unitOf(series, service, interval)}</small>}>
      {series.demand.some((demand) => demand !== null) ? (
        <>
          <TimeChart key={label} series={lines} height={300} {...{ data, label, onZoom }} />
          <Caption {...{ service, hasCapacity }} />
        </>
      ) : (
        <Notice>
          Nothing was counted in this range. Choose another, or wait: a new service has its first count after one whole
          interval.
        </Notice>
      )}
    </Card>
  );
}
