import './hosts.css';
import type { ComponentChildren, VNode } from 'preact';
import type { HostView } from '../../../lib/model/api-wire.ts';
import { DEFAULT_SITE } from '../../../lib/model/events.ts';
import { labelsText } from '../../../lib/model/host-labels.ts';
import { plural } from '../../../lib/model/units.ts';
import { strandedText } from '../../../lib/model/volume.ts';
import { formatBytes, formatCount, formatShare, NONE } from '../parts/format.ts';
import { Badge, Button, Card, Failure, Notice, Tile } from '../parts/index.tsx';
import { NoHosts } from '../parts/no-hosts.tsx';
import { Opener, Rows, useSearch } from '../parts/rows.tsx';
import { STATUS_POLL_MS, useLasting } from '../parts/watched.ts';
import { api, useAction, usePoll } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { drainState, HostDetails, searchTexts, troubledFirst } from './host-details.tsx';

const TONES = { up: 'good', connecting: 'warning', unreachable: 'danger' } as const;

function HostTable({ hosts, onChange }: { hosts: HostView[]; onChange(): void }): VNode {
  const [open, choose] = useChoice('host');
  const [, chooseLog] = useChoice('log');
  function toggle(name: string): void {
    choose(name === open ? undefined : name);
    chooseLog(undefined, 'amendment');
  }
  const hasSites = hosts.some(({ site }) => site);
  const cells = (host: HostView): ComponentChildren[] => [
    <Opener key="name" isOpen={host.name === open} onClick={() => toggle(host.name)}>
      {host.name}
    </Opener>,
    ...(hasSites ? [host.site ?? DEFAULT_SITE] : []),
    <span key="link" class="et-inline">
      <Badge tone={TONES[host.state]}>{host.state}</Badge>
      {drainState(host) && <Badge tone="warning">{drainState(host)}</Badge>}
    </span>,
    host.info?.runtimes.map(({ name }) => name).join(', ') || NONE,
    labelsText(host.labels) || NONE,
    ...meters(host),
    host.info ? `${host.instances} of ${host.info.maxInstances}` : host.instances,
    !host.leaving && <DrainButton key="drain" host={host} onChange={onChange} />,
  ];
  return (
    <Rows
      columns={['Host', ...(hasSites ? ['Site'] : []), 'Link', 'Runtimes', 'Labels', 'CPU', 'Memory', 'Instances', '']}
      items={hosts}
      keyOf={({ name }) => name}
      cells={cells}
      open={open}
      below={(host) =>
        (host.problem || host.obstacles.length > 0 || host.name === open) && (
          <div class="et-stack">
            {host.problem && <Notice tone={host.state === 'unreachable' ? 'danger' : 'warning'}>{host.problem}</Notice>}
            {host.obstacles.length > 0 && <Notice tone="warning">{host.obstacles.join(' ')}</Notice>}
            {host.name === open && <HostDetails host={host} />}
          </div>
        )
      }
    />
  );
}

/** Shows no figures for a host that is not up, since its last ones would pass for live. */
function meters({ state, info, usage }: HostView): ComponentChildren[] {
  if (state !== 'up' || !info || !usage) return [NONE, NONE];
  return [
    <Meter key="cpu" share={usage.cpu / info.cpus}>
      {formatShare(usage.cpu / info.cpus)} of {plural(info.cpus, 'core')}
    </Meter>,
    <Meter key="memory" share={usage.memory / info.memory}>
      {formatBytes(usage.memory)} of {formatBytes(info.memory)}
    </Meter>,
  ];
}

function Meter({ share, children }: { share: number; children: ComponentChildren }): VNode {
  return (
    <>
      {children}
      <span class="et-meter">
        <i style={{ width: `${Math.min(share, 1) * 100}%` }} />
      </span>
    </>
  );
}

function DrainButton({ host: { name, draining, stateful }, onChange }: { host: HostView; onChange(): void }): VNode {
  const { run, isBusy, error } = useAction(onChange);
  const stopsStateful = stateful.length > 0;
  const question = `Drain ${name}? Its instances move to other hosts, and it takes no new ones.`;
  const path = `/hosts/${encodeURIComponent(name)}/drain${stopsStateful ? '?stopStateful=true' : ''}`;
  return (
    <>
      <Button
        disabled={isBusy}
        confirm={draining ? undefined : `${question}${stopsStateful ? ` ${strandedText(name, stateful)}` : ''}`}
        onClick={() => run(() => api(path, draining ? 'DELETE' : 'PUT'))}
      >
        {draining ? 'Undrain' : 'Drain'}
      </Button>
      {error && (
        <p class="et-refusal" role="alert">
          {error.message}
        </p>
      )}
    </>
  );
}

export function HostsPage(): VNode {
  const [open] = useChoice('host');
  const path = open ? `/hosts?instancesOf=${encodeURIComponent(open)}` : '/hosts';
  const { data: status, error, refresh } = useLasting(usePoll<{ hosts: HostView[] }>(path, STATUS_POLL_MS));
  const search = useSearch('Find a host or service');
  const hosts = status?.hosts.toSorted(troubledFirst) ?? [];
  const found = hosts.filter((host) => search.matches(searchTexts(host)));
  return (
    <>
      <Failure error={error} />
      {error && status && <Notice tone="warning">These are the last figures that arrived.</Notice>}
      {!status && !error && <p class="et-muted">Loading…</p>}
      {status && hosts.length === 0 && <NoHosts />}
      {status && open && !hosts.some(({ name }) => name === open) && (
        <Notice tone="warning">There is no host “{open}”.</Notice>
      )}
      {hosts.length > 0 && (
        <>
          <Totals hosts={hosts} />
          <Card title="Hosts" actions={search.box}>
            {found.length > 0 ? <HostTable hosts={found} onChange={refresh} /> : <p>No host matches that.</p>}
          </Card>
        </>
      )}
    </>
  );
}

function Totals({ hosts }: { hosts: HostView[] }): VNode {
  const up = hosts.filter(({ state }) => state === 'up');
  const taking = up.filter(
    ({ draining, leaving, info }) => !draining && !leaving && !info?.runtimes.every(({ problem }) => problem),
  );
  const instances = hosts.reduce((sum, host) => sum + host.instances, 0);
  const ready = up.reduce((sum, host) => sum + host.ready, 0);
  return (
    <div class="et-tiles">
      <Tile label="Hosts up" note={`${taking.length} open to new instances`}>
        {up.length} of {hosts.length}
      </Tile>
      <Tile label="Instances" note={`${formatCount(ready)} ready`}>
        {formatCount(instances)}
      </Tile>
    </div>
  );
}
