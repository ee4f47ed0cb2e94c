import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { Status } from '../../../lib/model/api-wire.ts';
import type { ReplayerView, ReplayRequest } from '../../../lib/model/comparison.ts';
import { MOST_UPLOAD_BYTES } from '../../../lib/model/comparison-limits.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { formatBytes, formatCount } from '../parts/format.ts';
import { Button, Failure, Select } from '../parts/index.tsx';
import { ServicePicker, useService } from '../parts/service-page.tsx';
import { api, useAction, usePoll } from '../shell/api.ts';

interface ReplayControlsProps {
  replays: ReplayerView[];
  onStarted(mark: string | undefined): void;
}

async function uploadOf(file: File): Promise<ReplayRequest['trace']> {
  if (file.size > MOST_UPLOAD_BYTES) {
    const problem = `${file.name} is larger than the ${formatBytes(MOST_UPLOAD_BYTES)} that this page can send.`;
    throw new EdgetideError('invalid', problem, 'Compress it with gzip, or give its path to a replay node.');
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  return { name: file.name, content: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join('')) };
}

export function ReplayControls({ replays, onStarted }: ReplayControlsProps): VNode {
  const [chosen, choose] = useState<string>();
  const { run: perform, isBusy, error } = useAction();
  const fileInput = useRef<HTMLInputElement>(null);
  const names = usePoll<Status>('/status', 10_000).data?.services.map(({ name }) => name) ?? [];
  const picked = useService(names);
  const node = replays.find(({ id }) => id === chosen) ?? replays[0];
  if (!node) return <span class="et-muted">To replay demand, wire a replay node to the predictors.</span>;

  const { id, source, trace, run, service = picked } = node;
  const path = `/replays/${encodeURIComponent(id)}`;
  const nodes = replays.map((each, index) => [each.id, `${index + 1}. ${each.name}`] as const);
  const act = (call: () => Promise<ReplayerView>): void => perform(async () => onStarted((await call()).run?.mark));

  function onFile({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    const file = input.files?.[0];
    if (file) act(async () => api(path, 'POST', { service, trace: await uploadOf(file) }));
    // Without this, the same file could not be chosen again.
    input.value = '';
  }
  const own = source === 'history' ? service && `${service}’s stored demand` : trace;
  // A node that is set to a file keeps to its form, as when its own button is pressed.
  const replayOwn = (): void => act(() => api(path, 'POST', source === 'history' ? { service } : {}));

  return (
    <>
      <span class="et-inline">
        {replays.length > 1 && <Select aria-label="Replay node" value={id} options={nodes} onChoose={choose} />}
        {run && !run.outcome ? (
          <>
            <progress aria-label="Replayed" max={run.intervals} value={run.sent} />
            {formatCount(run.sent)} of {formatCount(run.intervals)}
            <Button onClick={() => act(() => api(path, 'DELETE'))}>Stop the replay</Button>
          </>
        ) : (
          <>
            {!node.service && names.length > 1 && <ServicePicker names={names} />}
            {own && (
              <Button disabled={isBusy} onClick={replayOwn}>
                Replay {own}
              </Button>
            )}
            <Button disabled={isBusy} onClick={() => fileInput.current?.click()}>
              Replay a trace file…
            </Button>
          </>
        )}
        <input ref={fileInput} type="file" hidden onChange={onFile} />
      </span>
      <Failure error={error} />
    </>
  );
}
