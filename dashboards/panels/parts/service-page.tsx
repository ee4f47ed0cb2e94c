import type { VNode } from 'preact';
import type { ServiceStatus, Status } from '../../../lib/model/api-wire.ts';
import { useChoice } from '../shell/choice.ts';
import { type Polled, usePoll } from '../shell/poll.ts';
import { Failure, Notice, Toolbar } from './index.tsx';
import { PageLink } from './page-link.tsx';
import { RangePicker } from './range.tsx';
import { ServicePicker, useService } from './service-picker.tsx';
import { SitePicker, useSite } from './site-picker.tsx';
import { rangeQuery, refreshMs, type Span } from './span.ts';

export interface Watched {
  status: Polled<Status>;
  names: string[];
  service?: ServiceStatus;
}

export function useWatchedService(): Watched {
  const status = usePoll<Status>('/status', 2000);
  const services = status.data?.services ?? [];
  const names = services.map(({ name }) => name);
  const chosen = useService(names);
  return { status, names, service: services.find(({ name }) => name === chosen) };
}

/** Follows one of the service's routes over the chosen range. `query` is added to the range's own. */
export function useHistory<Answer>(service: ServiceStatus | undefined, route: string, query = ''): Polled<Answer> {
  const [range] = useChoice('range');
  const at = useSite(service);
  const search = [rangeQuery(range), at && `site=${at.site}`, query].filter(Boolean).join('&');
  return usePoll(service && `/services/${service.name}/${route}?${search}`, refreshMs(range));
}

/** The pickers, or else why there is nothing to pick. */
export function ServiceToolbar({ watched, shown }: { watched: Watched; shown?: Span }): VNode | null {
  const { status, names } = watched;
  if (!status.data) return status.error ? null : <p class="et-muted">Loading…</p>;
  if (names.length === 0) {
    return (
      <Notice>
        There is no service yet. Add one under <PageLink page="services">Services</PageLink>, or with{' '}
        <code>edgetide apply FILE</code>.
      </Notice>
    );
  }
  return (
    <Toolbar>
      <span class="et-inline">
        <ServicePicker names={names} />
        <SitePicker service={watched.service} />
      </span>
      <RangePicker shown={shown} />
    </Toolbar>
  );
}

/** One failure is enough: they usually have one cause. */
export function FirstFailure({ of }: { of: Polled<unknown>[] }): VNode {
  return <Failure error={of.find(({ error }) => error)?.error} />;
}
