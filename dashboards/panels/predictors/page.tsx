import './predictors.css';
import type { VNode } from 'preact';
import { useRef } from 'preact/hooks';
import type {
  BoardHeading,
  BoardView,
  ComparisonsView,
  ReplayerView,
  ReplayRequest,
  ReplayRun,
} from '../../../lib/model/comparison.ts';
import { MOST_UPLOAD_BYTES } from '../../../lib/model/comparison-limits.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { parseTopic } from '../../../lib/model/events.ts';
import { formatBytes, formatCount, formatTime } from '../parts/format.ts';
import { Button, Card, Failure, Notice, Select, Toolbar } from '../parts/index.tsx';
import { ServicePicker } from '../parts/service-page.tsx';
import { usePartOfStatus } from '../parts/watched.ts';
import { api, editorUrl, useAction, usePoll } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { Charts, Ranking, titleOf } from './board.tsx';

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

function ReplayControls({ replays, onStarted }: ReplayControlsProps): VNode {
  const [chosen, choose] = useChoice('replay', replays[0]?.id);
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
    </>
  );
}

interface BoardPickerProps {
  boards: BoardHeading[];
  /** How many the API left out. */
  more: number;
  chosen?: BoardHeading;
  onChoose(id: string): void;
}

function BoardPicker({ boards, more, chosen, onChoose }: BoardPickerProps): VNode {
  const hasSeveralNodes = new Set(boards.map(({ scoreboard }) => scoreboard)).size > 1;
  const labelOf = (board: BoardHeading): string =>
    [
      titleOf(board),
      board.replay && board.state !== 'replaying' && formatTime(board.updated),
      hasSeveralNodes && board.scoreboard,
    ]
      .filter(Boolean)
      .join(' · ');
  const liveFirst = [...boards.filter(({ replay }) => !replay), ...boards.filter(({ replay }) => replay)];
  const options = liveFirst.map((board): [string, string] => [board.id, labelOf(board)]);
  if (!chosen) options.unshift(['', 'nothing yet']);
  return (
    <label class="et-inline et-board-picker" for="et-board-picker">
      Scores of
      <Select
        id="et-board-picker"
        aria-label="Scores of"
        value={chosen?.id ?? ''}
        options={options}
        onChoose={onChoose}
      >
        {more > 0 && <option disabled>and {more} more</option>}
      </Select>
    </label>
  );
}

function NoScoreboard(): VNode {
  return (
    <Card title="No predictors are being compared">
      <p>This page shows what scoreboard nodes find, and the flows have none. To add one beside your loop:</p>
      <ol class="et-steps">
        <li>
          In <a href={editorUrl.href}>the editor</a>, open the menu and choose Import, then Examples.
        </li>
        <li>
          Import Edgetide’s <code>shadow-predictors</code>, and deploy. It starts and stops no instance.
        </li>
      </ol>
    </Card>
  );
}

/** `service` is given if only others have scores. */
function NoBoard({ run, isChosen, service }: { run?: ReplayRun; isChosen: boolean; service?: string }): VNode {
  if (run && !run.outcome) return <Notice>Replaying…</Notice>;
  if (!run && isChosen) return <Notice tone="warning">The scores that this link names are gone. Choose others.</Notice>;
  if (!run && service)
    return <Notice>There are no scores of “{service}”. Choose others, or wait for its first.</Notice>;
  return run ? (
    <Notice tone="warning">
      The replay scored nothing. It needs two intervals in a row after the warm-up, and predictors wired from the replay
      node to a scoreboard.
    </Notice>
  ) : (
    <Notice>
      Nothing is scored yet. A ranking appears once two intervals in a row of a service have been counted. If none does,
      check in <a href={editorUrl.href}>the editor</a> that predictors are wired to the scoreboard.
    </Notice>
  );
}

const POLL_MS = 1500;
const ENDED_POLL_MS = 60_000;

function ChosenBoard({ heading: { id, state } }: { heading: BoardHeading }): VNode {
  const isChanging = state === 'live' || state === 'replaying';
  const { data: board, error } = usePoll<BoardView>(`/boards/${id}`, isChanging ? POLL_MS : ENDED_POLL_MS);
  if (!board) return error ? <Failure error={error} /> : <Notice>Loading…</Notice>;
  return (
    <>
      <Ranking board={board} />
      <Charts key={id} board={board} />
    </>
  );
}

/** Returns the board to open with. Another service's never stands in for that of the chosen one. */
function firstBoard(boards: BoardHeading[], service: string | undefined): BoardHeading | undefined {
  const own = boards.filter(({ topic }) => !service || parseTopic(topic).service === service);
  return own.find(({ replay }) => !replay) ?? own[0];
}

export function PredictorsPage(): VNode {
  const { data, error, refresh } = usePoll<ComparisonsView>('/boards', POLL_MS);
  // A board's ID, or the mark of a replay, which has no board until an interval of it is scored.
  const [service] = useChoice('service');
  const [chosen, choose] = useChoice('board', firstBoard(data?.boards ?? [], service)?.id);
  if (!data) return error ? <Failure error={error} /> : <Notice>Loading…</Notice>;

  const { boards, replays, scoreboards, more } = data;
  const run = replays.find((each) => chosen && each.run?.mark === chosen)?.run;
  const heading = boards.find(({ id, replay }) => chosen && (id === chosen || replay?.mark === chosen));
  function onStarted(mark: string | undefined): void {
    choose(mark);
    refresh();
  }
  return (
    <>
      <Failure error={error} />
      {scoreboards === 0 ? (
        <NoScoreboard />
      ) : (
        <>
          <Toolbar>
            <BoardPicker boards={boards} more={more} chosen={heading} onChoose={choose} />
            <ReplayControls replays={replays} onStarted={onStarted} />
          </Toolbar>
          {run?.problem && <Notice tone="danger">{run.problem}</Notice>}
          {run?.notes.map((note) => (
            <Notice key={note}>{note}</Notice>
          ))}
          {heading ? (
            <ChosenBoard heading={heading} />
          ) : (
            <NoBoard run={run} isChosen={chosen !== undefined} service={boards.length > 0 ? service : undefined} />
          )}
        </>
      )}
    </>
  );
}
