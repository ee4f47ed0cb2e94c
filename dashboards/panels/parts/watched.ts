import { useRef } from 'preact/hooks';
import type { ServiceStatus, StatusPart } from '../../../lib/model/api-wire.ts';
import { DEFAULT_SITE, type ServiceSite } from '../../../lib/model/events.ts';
import { DEFAULT_RANGE_INTERVALS } from '../../../lib/model/range.ts';
import type { ServiceAtSite } from '../../../lib/model/site.ts';
import { type Polled, usePoll } from '../shell/api.ts';
import { type Choose, useChoice } from '../shell/choice.ts';
import { rangeQuery, refreshMs } from './span.ts';

export const STATUS_POLL_MS = 2000;

/** Keeps the last answer while a new question is under way, so that a list does not vanish at each typed letter. */
export function useLasting<Answer>(polled: Polled<Answer>): Polled<Answer> {
  const last = useRef(polled.data);
  last.current = polled.data ?? last.current;
  return { ...polled, data: last.current };
}

/** Follows the status of the first `limit` services that match `find`, and of `named`, or else the chosen one. */
export function usePartOfStatus(limit = 0, find = '', named?: string): Polled<StatusPart> {
  const [chosen] = useChoice('service');
  const service = named ?? chosen;
  const query = new URLSearchParams({ limit: String(service ? limit : Math.max(limit, 1)) });
  if (service) query.set('service', service);
  if (find) query.set('find', find);
  const status = useLasting(usePoll<StatusPart>(`/status?${query}`, STATUS_POLL_MS));
  useChoice('service', status.data?.outline.services[0]);
  return status;
}

export interface Watched {
  status: Polled<StatusPart>;
  /** Of all the fleet's services. */
  names: string[];
  /** The chosen service, which may not exist. */
  name?: string;
  /** Undefined unless it exists. */
  service?: ServiceStatus;
  /** If it was deleted, the time of the last of its history. */
  deletedAt?: number;
  /** The chosen site, which may not exist. */
  site?: string;
  sites: string[];
  /** The service at that site, in a fleet with sites. */
  at?: ServiceAtSite;
  /** Whose history there is to show, if anyone's. */
  subject?: ServiceSite;
}

function busiestSite({ sites = [] }: ServiceStatus): string {
  return sites.toSorted((a, b) => b.wanted - a.wanted || b.ready - a.ready)[0]?.site ?? DEFAULT_SITE;
}

export function useWatchedService(): Watched {
  const status = usePartOfStatus();
  const { services = [], outline, sites: divided } = status.data ?? {};
  const names = outline?.services ?? [];
  const [name] = useChoice('service', names[0]);
  const service = services.find((each) => each.name === name);
  const deleted = outline?.deleted.find((each) => each.name === name);
  const [site] = useChoice('site', service ? busiestSite(service) : deleted?.sites[0]);
  const sites = divided?.map((each) => each.name) ?? [DEFAULT_SITE];
  const at = service?.sites?.find((each) => each.site === site);
  const subject = name && site && (deleted || names.includes(name)) && sites.includes(site) && { service: name, site };
  return { status, names, name, service, deletedAt: deleted?.until, site, sites, at, subject: subject || undefined };
}

const DEFAULT_RANGE = `${DEFAULT_RANGE_INTERVALS} intervals`;

/** Returns the chosen range, which is undefined for the default one. */
export function useRange(): [string | undefined, Choose] {
  const [range, choose] = useChoice('range', DEFAULT_RANGE);
  return [range === DEFAULT_RANGE ? undefined : range, (next) => choose(next ?? DEFAULT_RANGE)];
}

/** Follows one of the service's routes over the chosen range. `query` is added to the range's own. */
export function useHistory<Answer>({ subject }: Watched, route: string, query = ''): Polled<Answer> {
  const [range] = useRange();
  const search = [rangeQuery(range), `site=${subject?.site}`, query].filter(Boolean).join('&');
  return usePoll(subject && `/services/${subject.service}/${route}?${search}`, refreshMs(range));
}
