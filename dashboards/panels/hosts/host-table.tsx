import type { ComponentChildren, VNode } from 'preact';
import { DEFAULT_SITE } from '../../../lib/model/events.ts';
import { labelsText } from '../../../lib/model/host-labels.ts';
import { plural } from '../../../lib/model/units.ts';
import { strandedText } from '../../../lib/model/volume.ts';
import { useAction } from '../parts/action.ts';
import { formatBytes, formatShare, NONE } from '../parts/format.ts';
import { Button, Notice } from '../parts/index.tsx';
import { Opener, Rows } from '../parts/rows.tsx';
import { Badge } from '../parts/state.tsx';
import { api } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { HostDetails } from './host-details.tsx';
import { drainState, type HostView } from './host-view.ts';

const TONES = { up: 'good', connecting: 'warning', unreachable: 'danger' } as const;

export function HostTable({ hosts, onChange }: { hosts: HostView[]; onChange(): void }): VNode {
  const [open, choose] = useChoice('host');
  const hasSites = hosts.some(({ site }) => site);
  const cells = (host: HostView): ComponentChildren[] => [
    <Opener key="name" isOpen={host.name === open} onClick={() => choose(host.name === open ? undefined : host.name)}>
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

/** The last figures of a host that is out of touch would pass for live ones. */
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
