import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { InstanceStatus } from '../../../lib/model/api-wire.ts';
import { placeOf } from '../../../lib/model/offer.ts';
import { formatBytes, formatDuration, formatShare, NONE } from '../parts/format.ts';
import { Button } from '../parts/index.tsx';
import { PageLink } from '../parts/page-link.tsx';
import { Rows } from '../parts/rows.tsx';
import { StateBadge } from '../parts/state.tsx';
import type { HostView } from './host-view.ts';
import { InstanceLog } from './instance-log.tsx';

export function HostDetails({ host }: { host: HostView }): VNode {
  const [logged, setLogged] = useState<string>();
  const cells = (instance: InstanceStatus): ComponentChildren[] => [
    instance.id,
    <>
      <PageLink page="services" choices={{ service: instance.service }}>
        {instance.service}
      </PageLink>
      , {instance.build}
    </>,
    <>
      <StateBadge instance={instance} />
      {instance.outgoing && <small>to be replaced</small>}
    </>,
    instance.address ?? NONE,
    formatDuration(Math.max(Date.now() - instance.createdAt, 0)),
    formatShare(instance.usage?.cpu),
    formatBytes(instance.usage?.memory),
    <Button key="log" disabled={host.state !== 'up'} onClick={() => setLogged(instance.id)}>
      Log
    </Button>,
  ];
  return (
    <div class="et-stack et-opened">
      <p class="et-muted">{factsOf(host)}</p>
      {host.residents.length === 0 ? (
        <p>It runs no instance of any service.</p>
      ) : (
        <Rows
          columns={['Instance', 'Service, build', 'State', 'Address', 'Age', 'CPU', 'Memory', '']}
          items={host.residents}
          keyOf={({ id }) => id}
          cells={cells}
          below={({ reason }) => reason && <p class="et-reason">{reason}</p>}
        />
      )}
      {logged && (
        <InstanceLog
          key={logged}
          id={logged}
          isGone={!host.residents.some(({ id }) => id === logged)}
          onClose={() => setLogged(undefined)}
        />
      )}
    </div>
  );
}

function factsOf({ url, ssh, info }: HostView): string {
  const runtimes = info?.runtimes.map((offer) => `${offer.name}/${offer.architecture} on ${placeOf(offer)}`);
  const network = info?.advertise ? `Forwarded at ${info.advertise}` : 'Routed';
  return `Reached ${ssh ? `through ${ssh}` : `at ${url}`}.${runtimes ? ` ${network}: ${runtimes.join(', ')}.` : ''}`;
}
