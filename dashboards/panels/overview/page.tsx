import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import uPlot from 'uplot';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { ChartSeries } from '../../../lib/model/series.ts';
import { type ServiceAtSite, servedByText } from '../../../lib/model/site.ts';
import { readyCount, STAGES, stageOf, UNIT_NAMES } from '../../../lib/model/status-text.ts';
import type { Timeline } from '../../../lib/model/timeline.ts';
import { plural } from '../../../lib/model/units.ts';
import { DecisionLog } from '../cycles/decision-log.tsx';
import { linesOf } from '../cycles/lines.ts';
import { formatCount, formatDuration, formatForecastError, formatShare } from '../parts/format.ts';
import { Card, Notice, PageLink, Tile } from '../parts/index.tsx';
import { Rows } from '../parts/rows.tsx';
import { FirstFailure, ServiceToolbar } from '../parts/service-page.tsx';
import { rangeOf, type Span } from '../parts/span.ts';
import { TimeChart } from '../parts/time-chart.tsx';
import { useHistory, useRange, useWatchedService } from '../parts/watched.ts';
import { Health } from './health.tsx';

const RED = 'var(--et-red)';
const [SHORTFALL, CAPACITY, DEMAND] = [1, 2, 3];
const LEAST_STEPS = 12;

/** uPlot ends a line where its last step begins. So the line is extended to the edge, and cut where that step ends. */
const STEPPED: uPlot.Series = {
  paths: uPlot.paths.stepped?.({ align: 1, alignGaps: 1, extend: true } as uPlot.Series.SteppedPathBuilderOpts),
  gaps(chart, _series, _first, last, gaps) {
    const end = chart.valToPos(chart.data[0][last + 1] ?? 0, 'x', true);
    return [...gaps, [Math.round(end), chart.bbox.left + chart.bbox.width]];
  },
};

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
  { label: 'Ready capacity', stroke: 'var(--et-sky)', fill: 'var(--et-area)', width: 1.5, ...STEPPED, value },
  { label: 'Demand', stroke: 'var(--et-text)', width: 2, ...STEPPED, value },
  { label: 'Forecast', stroke: 'var(--et-blue)', width: 2, dash: [5, 4], ...STEPPED, value },
];

/** Returns the chart's columns, with one more point to end the last step. Steps that await their count are left out. */
function columnsOf(
  { time, step, awaitedFrom, demand, forecast, capacity, shortfall }: ChartSeries,
  first: number,
): uPlot.AlignedData {
  const tops = shortfall.map((lack, index) => (lack ? lack + (capacity[index] ?? 0) : null));
  const end = time.findLastIndex((start, index) => start <= awaitedFrom || demand[index] !== null) + 1;
  const ended = [tops, capacity, demand, forecast].map((column) => [...column.slice(first, end), null]);
  return [[...time.slice(first, end), (time[end - 1] ?? 0) + step], ...ended];
}

interface DemandChartProps {
  series: ChartSeries;
  /** Whether to leave out the time before the service began. */
  fitsData: boolean;
  onZoom(span: Span): void;
}

function DemandChart({ series, fitsData, onZoom }: DemandChartProps): VNode {
  const began = series.demand.findIndex((demand) => demand !== null);
  const first = fitsData ? Math.max(Math.min(began - 1, series.time.length - LEAST_STEPS), 0) : 0;
  const data = useMemo(() => columnsOf(series, first), [series, first]);
  const label = 'Demand, forecast, ready capacity and shortfall over time';
  return <TimeChart series={LINES} data={data} height={300} label={label} onZoom={onZoom} />;
}

function SitesCard({ sites }: { sites: ServiceAtSite[] }): VNode {
  return (
    <Card title="All sites">
      <Rows
        columns={['Site', 'Demand', 'Needs', 'Ready there', 'Served by']}
        items={sites}
        keyOf={({ site }) => site}
        cells={(at) => [
          at.site,
          formatCount(at.counts?.demand),
          at.wanted,
          `${at.ready} of ${at.desired}`,
          servedByText(at),
        ]}
      />
    </Card>
  );
}

function instancesNote({ instances, asleep, hold }: ServiceStatus): string {
  const others = STAGES.filter((stage) => stage !== 'ready').flatMap((stage) => {
    const { length } = instances.filter((instance) => stageOf(instance) === stage);
    return length > 0 ? `${length} ${stage}` : [];
  });
  const state = hold ? (hold.kind === 'pinned' ? 'count pinned' : 'scaling paused') : asleep && 'asleep until a lookup';
  return [state, ...others].filter(Boolean).join(', ') || 'ready, of those wanted';
}

function Tiles({ service, summary }: { service?: ServiceStatus; summary?: ChartSeries['summary'] }): VNode {
  const starts = summary?.starts ? `median of ${plural(summary.starts, 'start')}` : 'no start in this range';
  return (
    <div class="et-tiles">
      {service && (
        <Tile label="Instances" note={instancesNote(service)}>
          {readyCount(service.instances)} / {service.desired}
        </Tile>
      )}
      <Tile label="Unserved" note="of demand in this range" meaning="The range’s shortfall, divided by its demand">
        {formatShare(summary?.unserved)}
      </Tile>
      <Tile
        label="Forecast error"
        note="of demand in this range"
        meaning="The sum of the range’s absolute errors, divided by its demand"
      >
        {formatForecastError(summary?.forecastError)}
      </Tile>
      <Tile
        label="Start-up time"
        note={starts}
        meaning="From the order to the first answered probe, including any pull"
      >
        {formatDuration(summary?.startup)}
      </Tile>
    </div>
  );
}

function ChartCaption({ hasSites }: { hasSites: boolean }): VNode {
  return (
    <small class="et-hint">
      A break in the demand is an interval without a count. The forecast is what was predicted for the same interval.
      Ready capacity is that of the instances in DNS at the interval’s middle. Shortfall is demand beyond that capacity,
      taken before any averaging; those clients may still have been served, slowly.
      {hasSites && ' The chart shows this site’s clients, wherever they were served.'}
    </small>
  );
}

const LATEST_CHANGES = 4;

function unitOf({ step }: ChartSeries, service: ServiceStatus | undefined, interval: number): string {
  const name = service ? UNIT_NAMES[service.unit] : 'demand';
  const unit = service?.unit === 'cpu' ? name : `${name} per interval of ${formatDuration(interval * 1000)}`;
  return step > interval * 1000 ? `${unit}, averaged over ${formatDuration(step)}` : unit;
}

function narrowedTo({ site, desired }: ServiceAtSite, service: ServiceStatus): ServiceStatus {
  return { ...service, desired, instances: service.instances.filter((instance) => instance.site === site) };
}

export function OverviewPage(): VNode {
  const watched = useWatchedService();
  const { status, service, at, subject } = watched;
  const series = useHistory<ChartSeries>(watched, 'series');
  const timeline = useHistory<Timeline>(watched, 'timeline');
  const [range, chooseRange] = useRange();
  const hasData = series.data?.demand.some((demand) => demand !== null);
  return (
    <>
      <FirstFailure of={[status, series, timeline]} />
      {status.data && !status.error && <Health status={status.data} chosen={service?.name} />}
      <ServiceToolbar watched={watched} shown={series.data} />
      {status.data && subject && (
        <>
          <Tiles service={service && at ? narrowedTo(at, service) : service} summary={series.data?.summary} />
          <Card
            title="Demand and capacity"
            actions={series.data && <small>{unitOf(series.data, service, status.data.interval)}</small>}
          >
            {series.data && hasData && (
              <>
                <DemandChart series={series.data} fitsData={!range} onZoom={(to) => chooseRange(rangeOf(to))} />
                <ChartCaption hasSites={at !== undefined} />
              </>
            )}
            {hasData === false && (
              <Notice>
                Nothing was counted in this range. Choose another, or wait: a new service has its first count after one
                whole interval.
              </Notice>
            )}
          </Card>
          {service?.sites && <SitesCard sites={service.sites} />}
          <Card title="Latest changes" actions={<PageLink page="cycles">All cycles</PageLink>}>
            {timeline.data && <DecisionLog lines={linesOf(timeline.data).slice(-LATEST_CHANGES)} />}
          </Card>
        </>
      )}
    </>
  );
}
