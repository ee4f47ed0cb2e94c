import './fleet.css';
import type { ComponentChildren, VNode } from 'preact';
import type { FleetRow, FleetView } from '../../../lib/model/fleet-view.ts';
import { DEFAULT_RANGE_INTERVALS } from '../../../lib/model/range.ts';
import { formatCount, formatTime } from '../parts/format.ts';
import { Badge, Card, Failure, Notice, PageLink, Prose, Tile } from '../parts/index.tsx';
import { Rows, usePaging, useSearch } from '../parts/rows.tsx';
import { NoService } from '../parts/service-page.tsx';
import { STATUS_POLL_MS, useLasting } from '../parts/watched.ts';
import { usePoll } from '../shell/api.ts';
import { choicesWith } from '../shell/choice.ts';
import { Sparkline } from './sparkline.tsx';

function Totals({ services, troubled, ready, desired, hosts, hostsUp }: FleetView['totals']): VNode {
  return (
    <div class="et-tiles">
      <Tile label="Services" note={`${troubled > 0 ? formatCount(troubled) : 'none'} with a problem`}>
        {formatCount(services)}
      </Tile>
      <Tile label="Instances" note="ready, of those wanted">
        {formatCount(ready)} / {formatCount(desired)}
      </Tile>
      <Tile label="Hosts up">
        {hostsUp} of {hosts}
      </Tile>
    </div>
  );
}

/** A square for each service. The rows have the same links, so the keyboard passes over these. */
function ServiceMap({ found }: Pick<FleetView, 'found'>): VNode {
  return (
    <div class="et-map" aria-hidden="true">
      {found.map(({ name, severity = 'good' }) => (
        <a
          key={name}
          class={`et-${severity}`}
          href={`overview${choicesWith({ service: name })}`}
          title={name}
          tabIndex={-1}
        >
          {name}
        </a>
      ))}
    </div>
  );
}

function serviceLink(name: string): VNode {
  return (
    <PageLink page="overview" choices={{ service: name }}>
      {name}
    </PageLink>
  );
}

function cellsOf({ name, ready, desired, asleep, hold, problems, demand, capacity }: FleetRow): ComponentChildren[] {
  const last = demand.findLastIndex((value) => value !== null);
  const tone = problems[0]?.severity ?? (asleep || ready !== desired ? 'info' : 'good');
  return [
    serviceLink(name),
    <>
      <Badge tone={tone}>{asleep ? 'asleep' : `${ready} of ${desired} ready`}</Badge>
      {hold && <small>{hold.kind}</small>}
    </>,
    `${formatCount(demand[last])} / ${formatCount(capacity[last])}`,
    <Sparkline key="recent" demand={demand} capacity={capacity} />,
  ];
}

function problemsOf({ problems }: FleetRow): ComponentChildren {
  if (problems.length === 0) return undefined;
  return problems.map(({ id, text }) => (
    <p key={id}>
      <Prose text={text} />
    </p>
  ));
}

function FleetProblems({ problems: [worst, ...others] }: Pick<FleetView, 'problems'>): VNode | null {
  if (!worst) return null;
  return (
    <Notice tone={worst.severity}>
      <Prose text={worst.text} /> {others.length > 0 && <PageLink page="overview">See {others.length} more</PageLink>}
    </Notice>
  );
}

function Deleted({ deleted }: Pick<FleetView, 'deleted'>): VNode {
  return (
    <Card title="Deleted services">
      <Rows
        columns={['Service', 'History until']}
        items={deleted}
        keyOf={({ name }) => name}
        cells={({ name, until }) => [serviceLink(name), formatTime(until)]}
      />
    </Card>
  );
}

export function FleetPage(): VNode {
  const search = useSearch('Find a service');
  const paging = usePaging();
  const query = new URLSearchParams({ find: search.typed, limit: String(paging.limit) });
  const { data: fleet, error } = useLasting(usePoll<FleetView>(`/fleet?${query}`, STATUS_POLL_MS));
  if (!fleet) return error ? <Failure error={error} /> : <p class="et-muted">Loading…</p>;
  const { totals, found, rows, problems, deleted } = fleet;
  return (
    <>
      {error ? <Failure error={error} /> : <FleetProblems problems={problems} />}
      <Totals {...totals} />
      {totals.services === 0 ? (
        <NoService />
      ) : (
        <Card title="Services" actions={search.box}>
          {found.length > rows.length && <ServiceMap found={found} />}
          {rows.length === 0 ? (
            <p>No service matches that.</p>
          ) : (
            <div class="et-fleet">
              <Rows
                columns={['Service', 'Instances', 'Demand / capacity', `Last ${DEFAULT_RANGE_INTERVALS} intervals`]}
                items={rows}
                keyOf={({ name }) => name}
                cells={cellsOf}
                below={problemsOf}
                paging={{ ...paging, total: found.length }}
              />
              <small class="et-hint">
                The line is demand, the blue area is ready capacity, and red is shortfall. Each service has its own
                scale, and its sites are added together. A service that has yet to learn its capacity has only the line.
              </small>
            </div>
          )}
        </Card>
      )}
      {deleted.length > 0 && <Deleted deleted={deleted} />}
    </>
  );
}
