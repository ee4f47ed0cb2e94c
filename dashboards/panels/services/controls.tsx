import type { VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import { useAction } from '../parts/action.ts';
import { formatTime } from '../parts/format.ts';
import { Button, Failure, Toolbar } from '../parts/index.tsx';
import { PageLink } from '../parts/page-link.tsx';
import { api } from '../shell/api.ts';

interface Props {
  status: ServiceStatus;
  onChange(): void;
  /** Both are undefined until the service's definition has arrived. */
  onEdit?(): void;
  onCopy?(): void;
}

export function Controls({ status, onChange, onEdit, onCopy }: Props): VNode {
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
          <button type="submit" class="et-button" disabled={isBusy}>
            Pin
          </button>
          <Button
            disabled={isBusy}
            onClick={() => (hold ? send('/hold', 'DELETE') : send('/hold', 'PUT', { kind: 'paused' }))}
          >
            {hold ? 'Resume scaling' : 'Pause scaling'}
          </Button>
        </form>
        <span class="et-inline">
          <Button disabled={!onEdit} onClick={() => onEdit?.()}>
            Change
          </Button>
          <Button disabled={!onCopy} onClick={() => onCopy?.()}>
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
