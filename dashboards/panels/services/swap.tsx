import './swap.css';
import type { VNode } from 'preact';
import type { ServiceStatus } from '../../../lib/model/api-wire.ts';
import { namesInUse } from '../../../lib/model/capacity.ts';
import type { Service } from '../../../lib/model/service.ts';
import { rolloutText } from '../../../lib/model/status-text.ts';
import { useAction } from '../parts/action.ts';
import { formatTime } from '../parts/format.ts';
import { Button, Failure, Notice } from '../parts/index.tsx';
import { api } from '../shell/api.ts';

/** Nothing once it is done. */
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

interface Props {
  status: ServiceStatus;
  service: Service;
  onChange(): void;
}

/** A button for each build that the service does not run alone. */
export function SwapButtons({ status: { name, rollout }, service, onChange }: Props): VNode | null {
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
