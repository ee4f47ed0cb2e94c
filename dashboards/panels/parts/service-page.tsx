import type { VNode } from 'preact';
import type { ServiceStatus, Status } from '../../../lib/model/api-wire.ts';
import { DEFAULT_RANGE_INTERVALS } from '../../../lib/model/range.ts';
import type { ServiceAtSite } from '../../../lib/model/site.ts';
import { type Polled, usePoll } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { Button, Failure, Notice, PageLink, Select, Toolbar } from './index.tsx';
import { fixedSpan, PRESET_MINUTES, rangeOf, rangeQuery, refreshMs, type Span, spanOf } from './span.ts';

let lastService: string | undefined;

/** Returns the chosen service, or else the first of `names`, which stays shown when another is added before it. */
export function useService(names: readonly string[]): string | undefined {
  const [chosen] = useChoice('service');
  if (names.length === 0) return undefined;
  lastService = [chosen, lastService].find((name) => name && names.includes(name)) ?? names[0];
  return lastService;
}

export function ServicePicker({ names }: { names: readonly string[] }): VNode {
  const [, choose] = useChoice('service');
  const service = useService(names);
  return (
    <label class="et-inline" for="et-service-picker">
      Service
      <Select id="et-service-picker" aria-label="Service" value={service} options={names} onChoose={choose} />
    </label>
  );
}

let lastSite: string | undefined;

/**
 * Returns the chosen site, or else the busiest, which stays shown when another overtakes it. Undefined without sites.
 */
export function useSite(service: ServiceStatus | undefined): ServiceAtSite | undefined {
  const [chosen] = useChoice('site');
  const sites = service?.sites;
  if (!sites) return undefined;
  const named = (name: string | undefined): ServiceAtSite | undefined => sites.find(({ site }) => site === name);
  const shown =
    named(chosen) ?? named(lastSite) ?? sites.toSorted((a, b) => b.wanted - a.wanted || b.ready - a.ready)[0];
  lastSite = shown?.site;
  return shown;
}

function SitePicker({ service }: { service: ServiceStatus | undefined }): VNode | null {
  const [, choose] = useChoice('site');
  const shown = useSite(service);
  if (!shown) return null;
  const sites = service?.sites?.map(({ site }) => site) ?? [];
  return (
    <label class="et-inline" for="et-site-picker">
      Site
      <Select id="et-site-picker" aria-label="Site" value={shown.site} options={sites} onChoose={choose} />
    </label>
  );
}

const CUSTOM = 'custom';
const RANGE_OPTIONS: [string, string][] = [
  ['', `Last ${DEFAULT_RANGE_INTERVALS} intervals`],
  ...[...PRESET_MINUTES.keys()].map((name): [string, string] => [name, `Last ${name}`]),
  [CUSTOM, 'From … to …'],
];

function TimeField({ label, time, onChange }: { label: string; time: number; onChange(time: number): void }): VNode {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  function commit({ value }: HTMLInputElement): void {
    if (value !== local) onChange(new Date(value).getTime());
  }
  // This sets `defaultValue`, since with `value` a redraw would undo what is half typed.
  return (
    <input
      key={time}
      id={`et-range-${label}`}
      type="datetime-local"
      step="1"
      aria-label={label}
      defaultValue={local}
      onBlur={({ currentTarget }) => commit(currentTarget)}
      onKeyDown={({ key, currentTarget }) => key === 'Enter' && commit(currentTarget)}
    />
  );
}

/** `shown` is what the page shows now, from which a custom range starts. */
function RangePicker({ shown }: { shown?: Span }): VNode {
  const [range = '', choose] = useChoice('range');
  const fixed = fixedSpan(range);
  const chosen = fixed ? CUSTOM : PRESET_MINUTES.has(range) ? range : '';
  const pick = (name: string): void =>
    choose(name === CUSTOM ? rangeOf(shown ?? spanOf(range, Date.now())) : name || undefined);
  /** Moves one end of the range. If it passes the other end, the range keeps its length. */
  function move({ from, to }: Span, end: keyof Span, time: number): void {
    if (!(time > to - from)) return;
    if (end === 'from') choose(rangeOf({ from: time, to: time < to ? to : time + to - from }));
    else choose(rangeOf({ from: time > from ? from : time - to + from, to: time }));
  }
  return (
    <span class="et-inline">
      <Select aria-label="Time range" value={chosen} options={RANGE_OPTIONS} onChoose={pick} />
      {fixed && (
        <>
          <TimeField label="From" time={fixed.from} onChange={(time) => move(fixed, 'from', time)} />
          <TimeField label="To" time={fixed.to} onChange={(time) => move(fixed, 'to', time)} />
          <Button onClick={() => choose(undefined)}>Back to now</Button>
        </>
      )}
    </span>
  );
}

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

/** Shows the pickers, or why there is nothing to pick. */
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

/** Shows only the first failure, since they usually have one cause. */
export function FirstFailure({ of }: { of: Polled<unknown>[] }): VNode {
  return <Failure error={of.find(({ error }) => error)?.error} />;
}
