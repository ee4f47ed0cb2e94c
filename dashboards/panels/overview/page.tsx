import type { VNode } from 'preact';
import { useMemo } from 'preact/hooks';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { ResponseSeries } from '../../../lib/model/response-series.ts';
import type { ChartSeries } from '../../../lib/model/series.ts';
import { type ServiceAtSite, servedByText } from '../../../lib/model/site.ts';
import { learnedText, readyCount, STAGES, stageOf } from '../../../lib/model/status-text.ts';
import type { Timeline } from '../../../lib/model/timeline.ts';
import { plural } from '../../../lib/model/units.ts';
import { DecisionLog } from '../cycles/decision-log.tsx';
import { linesOf } from '../cycles/lines.ts';
import { formatCount, formatDuration, formatForecastError, formatShare } from '../parts/format.ts';
import { Card, Notice, PageLink, Tile } from '../parts/index.tsx';
import { Rows } from '../parts/rows.tsx';
import { FirstFailure, ServiceToolbar } from '../parts/service-page.tsx';
import { rangeOf, type Span } from '../parts/span.ts';
import { useHistory, useRange, useWatchedService } from '../parts/watched.ts';
import { DemandCard } from './demand-card.tsx';
import { Health } from './health.tsx';
import { ResponsesCard } from './responses-card.tsx';
import { shownSpan } from './steps.ts';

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

function unservedNote(learned: ServiceStatus['learned'], unserved: number | null | undefined): string {
  if (typeof unserved === 'number') return learned ? 'of demand, by the learned rate' : 'of demand in this range';
  return learned && !learned.rate ? 'no capacity is known' : 'of demand in this range';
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
      <Tile
        label="Unserved"
        note={unservedNote(service?.learned, summary?.unserved)}
        meaning="The range’s shortfall, divided by its demand"
      >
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

const LATEST_CHANGES = 4;

function narrowedTo({ site, desired }: ServiceAtSite, service: ServiceStatus): ServiceStatus {
  return { ...service, desired, instances: service.instances.filter((instance) => instance.site === site) };
}

export function OverviewPage(): VNode {
  const watched = useWatchedService();
  const { status, service, at, subject } = watched;
  const series = useHistory<ChartSeries>(watched, 'series');
  const responses = useHistory<ResponseSeries>(watched, 'responses');
  const timeline = useHistory<Timeline>(watched, 'timeline');
  const [range, chooseRange] = useRange();
  const span = useMemo(() => series.data && shownSpan(series.data, !range), [series.data, range]);
  const onZoom = (to: Span): void => chooseRange(rangeOf(to));
  return (
    <>
      <FirstFailure of={[status, series, responses, timeline]} />
      {status.data && !status.error && <Health status={status.data} chosen={service?.name} />}
      <ServiceToolbar watched={watched} shown={series.data} />
      {status.data && subject && (
        <>
          <Tiles service={service && at ? narrowedTo(at, service) : service} summary={series.data?.summary} />
          {service?.learned && <Notice>{learnedText(service.learned, service.unit)}</Notice>}
          {series.data && span && (
            <DemandCard series={series.data} interval={status.data.interval} {...{ span, service, onZoom }} />
          )}
          {responses.data && span && (
            <ResponsesCard responses={responses.data} hasSites={at !== undefined} {...{ span, onZoom }} />
          )}
          {service?.sites && <SitesCard sites={service.sites} />}
          <Card title="Latest changes" actions={<PageLink page="cycles">All cycles</PageLink>}>
            {timeline.data && <DecisionLog lines={linesOf(timeline.data).slice(-LATEST_CHANGES)} />}
          </Card>
        </>
      )}
    </>
  );
}
