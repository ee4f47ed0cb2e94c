import type { ComponentChildren, VNode } from 'preact';
import { useEffect, useLayoutEffect, useRef } from 'preact/hooks';
import type { HostView, InstanceStatus } from '../../../lib/model/api-wire.ts';
import { labelList } from '../../../lib/model/host-labels.ts';
import { placeOf } from '../../../lib/model/offer.ts';
import { formatBytes, formatDuration, formatShare, NONE } from '../parts/format.ts';
import { Button, Failure, Notice, PageLink, Select, StateBadge, Toolbar } from '../parts/index.tsx';
import { Rows } from '../parts/rows.tsx';
import { usePoll } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { focusNext } from '../shell/focus.ts';

const STATES_IN_ORDER: HostView['state'][] = ['unreachable', 'connecting', 'up'];
const byName = new Intl.Collator('en', { numeric: true }).compare;

/** Orders hosts: those in trouble first, then by name. */
export function troubledFirst(a: HostView, b: HostView): number {
  return STATES_IN_ORDER.indexOf(a.state) - STATES_IN_ORDER.indexOf(b.state) || byName(a.name, b.name);
}

export function drainState({ leaving, draining, instances }: HostView): string | undefined {
  if (leaving) return 'leaving';
  if (draining) return instances > 0 ? 'draining' : 'drained';
  return undefined;
}

export function searchTexts(host: HostView): string[] {
  const runtimes = host.info?.runtimes.map(({ name }) => name) ?? [];
  return [
    host.name,
    host.state,
    host.site ?? '',
    drainState(host) ?? '',
    ...runtimes,
    ...labelList(host.labels),
    ...host.instanceIds,
  ];
}

const LINE_CHOICES = [100, 1000, 10_000].map((count) => [`${count}`, `Last ${count.toLocaleString()} lines`] as const);
const COLOUR_CODES = new RegExp(`${String.fromCharCode(27)}\\[[0-9;]*m`, 'g');

/** Follows the end of the output, unless the reader has scrolled away from it. */
function InstanceLog({ id, isGone, onClose }: { id: string; isGone: boolean; onClose(): void }): VNode {
  const [lines, setLines] = useChoice('lines', '100');
  const { data, error } = usePoll<{ log: string }>(
    isGone ? undefined : `/instances/${encodeURIComponent(id)}/logs?lines=${Number(lines)}`,
    2000,
  );
  // The text outlives its instance, which is often when it is wanted.
  const last = useRef<string | undefined>(undefined);
  if (data) last.current = data.log.replace(COLOUR_CODES, '');
  const view = useRef<HTMLTextAreaElement>(null);
  const isFollowing = useRef(true);
  useEffect(() => view.current?.focus(), []);
  useLayoutEffect(() => {
    if (isFollowing.current) view.current?.scrollTo({ top: view.current.scrollHeight });
  }, [last.current]);
  return (
    <div class="et-stack">
      <Toolbar>
        <strong>Log of {id}</strong>
        <span class="et-inline">
          <Select aria-label="Lines" disabled={isGone} value={lines} options={LINE_CHOICES} onChoose={setLines} />
          <Button viewOnly onClick={onClose}>
            Close
          </Button>
        </span>
      </Toolbar>
      {isGone ? <Notice>The instance has gone. This is the last that was read.</Notice> : <Failure error={error} />}
      <textarea
        ref={view}
        class="et-log"
        aria-label={`Log of ${id}`}
        readOnly
        rows={12}
        value={last.current ?? ''}
        placeholder={last.current === undefined ? 'Nothing has been read yet.' : 'It has written nothing.'}
        onScroll={({ currentTarget: { scrollTop, clientHeight, scrollHeight } }) => {
          isFollowing.current = scrollTop + clientHeight >= scrollHeight - 8;
        }}
      />
    </div>
  );
}

export function HostDetails({ host }: { host: HostView }): VNode {
  const [logged, setLogged] = useChoice('log');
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
    <Button
      viewOnly
      key="log"
      id={`et-log-${instance.id}`}
      disabled={host.state !== 'up'}
      onClick={() => setLogged(instance.id)}
    >
      Log
    </Button>,
  ];
  return (
    <div class="et-stack et-opened">
      <p class="et-muted">{factsOf(host)}</p>
      {host.instances === 0 ? (
        <p>It runs no instance of any service.</p>
      ) : (
        <Rows
          columns={['Instance', 'Service, build', 'State', 'Address', 'Age', 'CPU, of one core', 'Memory', '']}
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
          isGone={!host.instanceIds.includes(logged)}
          onClose={() => {
            focusNext(`et-log-${logged}`);
            setLogged(undefined);
          }}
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
