import type { ComponentChildren, VNode } from 'preact';
import type { Applied, ServiceStatus, StatusPart } from '../../../lib/model/api-wire.ts';
import { isMix, mixOf, namesInUse } from '../../../lib/model/capacity.ts';
import type { Problem } from '../../../lib/model/problem.ts';
import type { Service } from '../../../lib/model/service.ts';
import { adviceLines, learnedText, readyCount, UNIT_NAMES } from '../../../lib/model/status-text.ts';
import { formatCount, NONE } from '../parts/format.ts';
import { Badge, Button, Card, Notice, PageLink, Prose } from '../parts/index.tsx';
import { Opener, type Paging, Rows, type Search } from '../parts/rows.tsx';
import { useChoice } from '../shell/choice.ts';
import { Certificate, Controls, RolloutProgress, SwapButtons } from './controls.tsx';
import { BUTTONS, copyOf, type Editing, openerOf } from './editing.ts';
import { lazy } from './lazy.tsx';

const Rollback = lazy('The comparison', async () => (await import('./rollback.tsx')).Rollback);

const OF_LEARNING: readonly Problem['kind'][] = ['stalled', 'uncounted'];

interface CatalogueProps {
  /** With the services that `search` and `paging` ask for, and the chosen one. */
  status: StatusPart;
  search: Search;
  paging: Paging;
  definitions: Service[];
  onEdit(editing: Editing): void;
  onChange(): void;
  onRestored(applied: Applied): void;
}

export function Catalogue({
  status: { services, interval, nameServers, outline, problems },
  search,
  paging,
  definitions,
  onEdit,
  onChange,
  onRestored,
}: CatalogueProps): VNode {
  const names = outline.services;
  const [chosen, choose] = useChoice('service');
  const [closed, chooseClosed] = useChoice('closed');
  const open = chosen === closed ? undefined : chosen;
  const found = services.filter(({ name, hold }) => search.matches([name, hold?.kind ?? '']));
  const defined = new Map(definitions.map((service) => [service.name, service]));

  function toggle(name: string): void {
    choose(name);
    chooseClosed(name === open ? name : undefined, 'amendment');
  }
  const cells = (status: ServiceStatus): ComponentChildren[] => [
    <Opener key="name" id={openerOf(status.name)} isOpen={status.name === open} onClick={() => toggle(status.name)}>
      {status.name}
    </Opener>,
    <Readiness key="ready" {...status} />,
    status.hold ? <Badge tone="warning">{`${status.hold.kind} at ${status.hold.count}`}</Badge> : 'automatic',
    ...definitionCells(defined.get(status.name), status, interval),
    <>
      {[status.name, nameServers[0]?.zone].filter(Boolean).join('.')}
      <wbr />:{status.port}
    </>,
  ];
  function below(status: ServiceStatus): ComponentChildren {
    const service = defined.get(status.name);
    const isRolling = status.rollout && status.rollout.state !== 'done';
    const obstacle = problems.find(({ kind, service }) => service === status.name && OF_LEARNING.includes(kind));
    const hasNews = status.problem || status.certificate?.problem || isRolling || obstacle;
    if (!hasNews && status.name !== open) return undefined;
    return (
      <div class="et-stack">
        {status.problem && <Notice tone="danger">{status.problem}</Notice>}
        {obstacle && (
          <Notice tone={obstacle.severity}>
            <Prose text={obstacle.text} />
          </Notice>
        )}
        <Certificate status={status.certificate} isOpen={status.name === open} />
        <RolloutProgress status={status} />
        {status.name === open && status.rollout?.state === 'rolled-back' && <Rollback {...{ status, onRestored }} />}
        {status.name === open && status.learned && <p class="et-muted">{learnedText(status.learned, status.unit)}</p>}
        {status.name === open &&
          adviceLines(status.advice).map((line) => (
            <p key={line} class="et-muted">
              <Prose text={line} />
            </p>
          ))}
        {status.name === open && service && <SwapButtons {...{ status, service, onChange }} />}
        {status.name === open && (
          <Controls
            status={status}
            onChange={onChange}
            onEdit={service && (() => onEdit({ from: service, revision: status.revision, opener: BUTTONS.change }))}
            onCopy={service && (() => onEdit({ from: copyOf(service, names), opener: BUTTONS.copy }))}
          />
        )}
      </div>
    );
  }

  const actions = (
    <span class="et-inline">
      {(names.length > 5 || search.typed !== '') && search.box}
      <Button id={BUTTONS.add} onClick={() => onEdit({ opener: BUTTONS.add })}>
        Add a service
      </Button>
    </span>
  );
  return (
    <Card title="Services" actions={actions}>
      {chosen && !names.includes(chosen) && <Missing name={chosen} outline={outline} />}
      {names.length === 0 && (
        <p>
          There are no services. Add one here, or with <code>edgetide apply FILE</code>.
        </p>
      )}
      {names.length > 0 && found.length === 0 && <p>No service matches that.</p>}
      {found.length > 0 && (
        <Rows
          columns={['Service', 'Instances', 'Scaling', 'Limits', 'Capacity', 'Runs', 'Answers at']}
          items={found}
          keyOf={({ name }) => name}
          paging={{ ...paging, total: outline.found }}
          {...{ cells, below, open }}
        />
      )}
    </Card>
  );
}

function Missing({ name, outline }: { name: string; outline: StatusPart['outline'] }): VNode {
  if (!outline.deleted.some((each) => each.name === name)) return <Notice>There is no service “{name}”.</Notice>;
  return (
    <Notice>
      The service {name} was deleted. <PageLink page="overview">See its history</PageLink>
    </Notice>
  );
}

function Readiness({ asleep, desired, instances, problem }: ServiceStatus): VNode {
  const ready = readyCount(instances);
  const tone = problem ? 'danger' : asleep || ready !== desired ? 'info' : 'good';
  return <Badge tone={tone}>{asleep ? 'asleep' : `${ready} of ${desired} ready`}</Badge>;
}

function capacityText(service: Service, status: ServiceStatus, interval: number): string {
  const { unit, learned, runningCapacity: capacity = service.capacity } = status;
  if (learned?.rate) return `about ${formatCount(Number(learned.rate.toPrecision(2)))}/s (learned)`;
  if (learned || capacity === undefined) return 'learning';
  const amount = typeof capacity === 'number' ? `${capacity} per ${interval} s` : capacity;
  return unit === 'cpu' ? amount : `${amount} (${UNIT_NAMES[unit]})`;
}

function definitionCells(service: Service | undefined, status: ServiceStatus, interval: number): string[] {
  if (!service) return [NONE, NONE, NONE];
  const { replicas, builds } = service;
  const { rollout } = status;
  const inUse = isMix(service.use)
    ? mixOf(service, interval).map(({ build, traffic }) => `${build} ${Math.round(traffic * 100)}%`)
    : namesInUse(service).map((name) => `${name} (${builds[name]?.runtime})`);
  return [
    `${replicas.min} to ${replicas.max}${replicas.warm ? `, ${replicas.warm} warm` : ''}`,
    capacityText(service, status, interval),
    rollout?.state === 'rolled-back' ? `${rollout.from} (rolled back)` : inUse.join(', '),
  ];
}
