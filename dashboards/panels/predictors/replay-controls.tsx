import type { VNode } from 'preact';
import { useRef, useState } from 'preact/hooks';
import type { ReplayerView, ReplayRequest } from '../../../lib/model/comparison.ts';
import { MOST_UPLOAD_BYTES } from '../../../lib/model/comparison-limits.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import type { TraceOptions } from '../../../lib/model/trace-options.ts';
import { formatBytes, formatCount } from '../parts/format.ts';
import { Button, Failure, Select } from '../parts/index.tsx';
import { ServicePicker } from '../parts/service-page.tsx';
import { usePartOfStatus } from '../parts/watched.ts';
import { api, useAction } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { TraceChoices } from './trace-choices.tsx';
import { inPageWords } from './trace-words.ts';

/** The file that was chosen last. It is kept so that it can be read in another way. */
interface Upload {
  trace: NonNullable<ReplayRequest['trace']>;
  /** Tells two uploads of one name apart, so that no choice carries over to another file. */
  key: number;
  series?: string[];
  wasRefused?: boolean;
}

interface ReplayControlsProps {
  replays: ReplayerView[];
  onStarted(mark: string | undefined): void;
}

async function uploadOf(file: File): Promise<Upload['trace']> {
  if (file.size > MOST_UPLOAD_BYTES) {
    const problem = `${file.name} is larger than the ${formatBytes(MOST_UPLOAD_BYTES)} that this page can send.`;
    throw new EdgetideError('invalid', problem, 'Compress it with gzip, or give its path to a replay node.');
  }
  const bytes = new Uint8Array(await file.arrayBuffer());
  return { name: file.name, content: btoa(Array.from(bytes, (byte) => String.fromCharCode(byte)).join('')) };
}

export function ReplayControls({ replays, onStarted }: ReplayControlsProps): VNode {
  const [chosen, choose] = useChoice('replay', replays[0]?.id);
  const [upload, setUpload] = useState<Upload>();
  const { run: perform, isBusy, error } = useAction();
  const fileInput = useRef<HTMLInputElement>(null);
  const names = usePartOfStatus().data?.outline.services ?? [];
  const [picked] = useChoice('service');
  const node = replays.find(({ id }) => id === chosen) ?? replays[0];
  if (!node) return <span class="et-muted">To replay demand, wire a replay node to the predictors.</span>;

  const { id, source, trace, run, service = picked } = node;
  const path = `/replays/${encodeURIComponent(id)}`;
  const nodes = replays.map((each, index) => [each.id, `${index + 1}. ${each.name}`] as const);
  const act = (call: () => Promise<ReplayerView>): void => perform(async () => onStarted((await call()).run?.mark));

  async function send(sent: Upload, options?: TraceOptions): Promise<ReplayerView> {
    setUpload(sent);
    try {
      return await api(path, 'POST', { service, trace: { ...sent.trace, options } });
    } catch (failure) {
      if (!(failure instanceof EdgetideError) || failure.kind !== 'invalid') throw failure;
      setUpload({ ...sent, series: failure.choices ?? sent.series, wasRefused: true });
      throw new Error(inPageWords(failure.message));
    }
  }
  function onFile({ currentTarget: input }: { currentTarget: HTMLInputElement }): void {
    const file = input.files?.[0];
    if (!file) return;
    setUpload(undefined);
    act(async () => send({ trace: await uploadOf(file), key: performance.now() }));
    // Without this, the same file could not be chosen again.
    input.value = '';
  }
  const own = source === 'history' ? service && `${service}’s stored demand` : trace;
  // A node that is set to a file keeps to its form, as when its own button is pressed.
  function replayOwn(): void {
    setUpload(undefined);
    act(() => api(path, 'POST', source === 'history' ? { service } : {}));
  }
  const isRunning = run !== undefined && !run.outcome;

  return (
    <>
      <span class="et-inline">
        {replays.length > 1 && <Select aria-label="Replay node" value={id} options={nodes} onChoose={choose} />}
        {isRunning ? (
          <>
            <progress aria-label="Replayed" max={run.intervals} value={run.sent} />
            {formatCount(run.sent)} of {formatCount(run.intervals)}
            <Button onClick={() => act(() => api(path, 'DELETE'))}>Stop the replay</Button>
          </>
        ) : (
          <>
            {!node.service && names.some((name) => name !== picked) && <ServicePicker names={names} />}
            {own && (
              <Button disabled={isBusy} onClick={replayOwn}>
                Replay {own}
              </Button>
            )}
            <Button disabled={isBusy} onClick={() => fileInput.current?.click()}>
              Replay a trace file…
            </Button>
            <small>A file is sized by the service’s capacity and limits, and is not stored.</small>
          </>
        )}
        <input ref={fileInput} type="file" hidden onChange={onFile} />
      </span>
      <Failure error={error} />
      {upload && (
        <TraceChoices
          key={upload.key}
          name={upload.trace.name}
          series={upload.series}
          isOpen={upload.wasRefused === true}
          disabled={isBusy || isRunning}
          onReplay={(options) => act(() => send(upload, options))}
        />
      )}
    </>
  );
}
