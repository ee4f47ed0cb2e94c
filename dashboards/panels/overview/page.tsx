import type { VNode } from 'preact';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import type { Series } from '../../../lib/model/series.ts';
import type { ServiceAtSite } from '../../../lib/model/site.ts';
import { UNIT_NAMES } from '../../../lib/model/status-text.ts';
import type { Timeline } from '../../../lib/model/timeline.ts';
import { DecisionLog } from '../cycles/decision-log.tsx';
import { formatDuration } from '../parts/format.ts';
import { Card, Notice } from '../parts/index.tsx';
import { PageLink } from '../parts/page-link.tsx';
import { FirstFailure, ServiceToolbar, useHistory, useWatchedService } from '../parts/service-page.tsx';
import { useSite } from '../parts/site-picker.tsx';
import { rangeOf } from '../parts/span.ts';
import { useChoice } from '../shell/choice.ts';
import { DemandChart } from './chart.tsx';
import { Health } from './health.tsx';
import { SitesCard } from './sites.tsx';
import { Tiles } from './tiles.tsx';

const LATEST_CHANGES = 4;

function unitOf({ step }: Series, service: ServiceStatus, interval: number): string {
  const name = UNIT_NAMES[service.unit];
  const unit = service.unit === 'cpu' ? name : `${name} per interval of ${formatDuration(interval * 1000)}`;
  return step > interval * 1000 ? `${unit}, averaged over ${formatDuration(step)}` : unit;
}

function narrowedTo({ site, desired }: ServiceAtSite, service: ServiceStatus): ServiceStatus {
  return { ...service, desired, instances: service.instances.filter((instance) => instance.site === site) };
}

export function OverviewPage(): VNode {
  const watched = useWatchedService();
  const { status, service } = watched;
  const series = useHistory<Series>(service, 'series');
  const timeline = useHistory<Timeline>(service, 'timeline');
  const at = useSite(service);
  const [range, chooseRange] = useChoice('range');
  const hasData = series.data?.demand.some((demand) => demand !== null);
  return (
    <>
      <FirstFailure of={[status, series, timeline]} />
      {status.data && !status.error && <Health status={status.data} chosen={service?.name} />}
      <ServiceToolbar watched={watched} shown={series.data} />
      {status.data && service && (
        <>
          <Tiles service={at ? narrowedTo(at, service) : service} summary={series.data?.summary} />
          <Card
            title="Demand and capacity"
            actions={series.data && <small>{unitOf(series.data, service, status.data.interval)}</small>}
          >
            {series.data && hasData && (
              <DemandChart series={series.data} fitsData={!range} onZoom={(to) => chooseRange(rangeOf(to))} />
            )}
            {hasData === false && (
              <Notice>
                Nothing was counted in this range. Choose another, or wait: a new service has its first count after one
                whole interval.
              </Notice>
            )}
          </Card>
          {service.sites && <SitesCard sites={service.sites} />}
          <Card title="Latest changes" actions={<PageLink page="cycles">All cycles</PageLink>}>
            {timeline.data && <DecisionLog decisions={timeline.data.decisions.slice(-LATEST_CHANGES)} />}
          </Card>
        </>
      )}
    </>
  );
}
