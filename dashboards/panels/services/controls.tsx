import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import { namesInUse } from '../../../lib/model/capacity.ts';
import { type CertificateStatus, certificateText, certificateTrouble } from '../../../lib/model/certificate.ts';
import type { Service } from '../../../lib/model/service.ts';
import { rolloutText } from '../../../lib/model/status-text.ts';
import { formatTime } from '../parts/format.ts';
import { Button, Failure, Notice, PageLink, Prose, Toolbar } from '../parts/index.tsx';
import { api, useAction } from '../shell/api.ts';
import { BUTTONS } from './editing.ts';

/** Shows a rollout that is running or was rolled back. */
export function RolloutProgress({ status: { rollout } }: { status: ServiceStatus }): VNode | null {
  if (!rollout || rollout.state === 'done') return null;
  if (rollout.state === 'rolled-back') return <Notice tone="danger">{rolloutText(rollout)}</Notice>;
  return (
    <label class="et-rollout">
      <progress value={rollout.share} />
      {rolloutText(rollout)}
    </label>
  );
}

interface SwapButtonsProps {
  status: ServiceStatus;
  service: Service;
  onChange(): void;
}

/** A button for each build that the service does not run alone. */
export function SwapButtons({ status: { name, rollout }, service, onChange }: SwapButtonsProps): VNode | null {
  const { run, isBusy, error } = useAction(onChange);
  const inUse = namesInUse(service).join();
  const builds = Object.keys(service.builds).filter((build) => build !== inUse || rollout?.state === 'rolled-back');
  const labelOf = (build: string): string => {
    if (build === inUse) return `Try ${build} again`;
    if (build !== rollout?.from || rollout.state === 'done') return `Swap to ${build}`;
    return rollout.state === 'running' ? `Go back to ${build}` : `Keep ${build}`;
  };
  if (builds.length === 0 || service.goal) return null;
  return (
    <>
      <div class="et-rollout">
        {builds.map((build) => (
          <Button
            key={build}
            disabled={isBusy}
            onClick={() => run(() => api(`/services/${encodeURIComponent(name)}/swap`, 'POST', { build }))}
          >
            {labelOf(build)}
          </Button>
        ))}
        {rollout?.state === 'done' && (
          <span class="et-muted">
            {formatTime(rollout.since)}: {rolloutText(rollout)}
          </span>
        )}
      </div>
      <Failure error={error} />
    </>
  );
}

/** Shows a certificate's problem always, and a sound certificate only in the open row. */
export function Certificate({ status, isOpen }: { status?: CertificateStatus; isOpen: boolean }): VNode | null {
  const trouble = status && certificateTrouble(status);
  if (trouble)
    return (
      <Notice tone={trouble.tone}>
        <Prose text={trouble.text} />
      </Notice>
    );
  if (!status || !isOpen) return null;
  return (
    <p class="et-muted">
      {certificateText(status)} {status.serving && `It covers ${status.serving.names.join(', ')}.`}
    </p>
  );
}

interface ControlsProps {
  status: ServiceStatus;
  onChange(): void;
  /** Both are undefined until the service's definition has arrived. */
  onEdit?(): void;
  onCopy?(): void;
}

export function Controls({ status, onChange, onEdit, onCopy }: ControlsProps): VNode {
  const { name, desired, hold, decision, pullAhead } = status;
  const [count, setCount] = useState(String(desired));
  const { run, isBusy, error } = useAction(onChange);
  const send = (path: string, method: string, body?: object): void =>
    run(() => api(`/services/${encodeURIComponent(name)}${path}`, method, body));
  return (
    <div class="et-stack et-opened">
      <Toolbar>
        <form
          class="et-inline"
          onSubmit={(event) => {
            event.preventDefault();
            send('/hold', 'PUT', { kind: 'pinned', count: Number(count) });
          }}
        >
          <label class="et-inline">
            Count
            <input
              class="et-count"
              type="number"
              min={0}
              required
              value={count}
              onInput={(event) => setCount(event.currentTarget.value)}
            />
          </label>
          <Button disabled={isBusy}>Pin</Button>
          <Button
            disabled={isBusy}
            onClick={() => (hold ? send('/hold', 'DELETE') : send('/hold', 'PUT', { kind: 'paused' }))}
          >
            {hold ? 'Resume scaling' : 'Pause scaling'}
          </Button>
        </form>
        <span class="et-inline">
          <Button id={BUTTONS.change} disabled={!onEdit} onClick={() => onEdit?.()}>
            Change
          </Button>
          <Button id={BUTTONS.copy} disabled={!onCopy} onClick={() => onCopy?.()}>
            Copy
          </Button>
          <Button
            disabled={isBusy}
            confirm={`Delete ${name}? Its name leaves DNS and its instances stop. Its history stays.`}
            onClick={() => send('', 'DELETE')}
          >
            Delete
          </Button>
        </span>
      </Toolbar>
      <Failure error={error} />
      {hold && (
        <p>
          Automatic scaling has been off since {formatTime(hold.since)}.{hold.count === 0 && ' No lookup wakes it.'}
        </p>
      )}
      {decision && (
        <p class="et-muted">
          {formatTime(decision.time)}: {decision.reason}{' '}
          <PageLink page="cycles" choices={{ service: name }}>
            All decisions
          </PageLink>
        </p>
      )}
      {pullAhead && (
        <p class="et-muted">
          Its image is on {pullAhead.held} of {pullAhead.hosts} hosts. {pullAhead.failures[0]?.reason}
        </p>
      )}
    </div>
  );
}
