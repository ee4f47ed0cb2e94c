import './predictors.css';
import type { VNode } from 'preact';
import type { BoardHeading, BoardView, ComparisonsView } from '../../../lib/model/comparison.ts';
import { Failure, Notice, Toolbar } from '../parts/index.tsx';
import { useChoice } from '../shell/choice.ts';
import { usePoll } from '../shell/poll.ts';
import { BoardPicker } from './board-picker.tsx';
import { Charts } from './charts.tsx';
import { NoBoard, NoScoreboard } from './empty.tsx';
import { Ranking } from './ranking.tsx';
import { ReplayControls } from './replay-controls.tsx';

const POLL_MS = 1500;
const ENDED_POLL_MS = 60_000;

function Board({ heading: { id, state } }: { heading: BoardHeading }): VNode {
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

export function PredictorsPage(): VNode {
  const { data, error, refresh } = usePoll<ComparisonsView>('/boards', POLL_MS);
  // A board's ID, or the mark of a replay, which has no board until an interval of it is scored.
  const [chosen, choose] = useChoice('board');
  const [service] = useChoice('service');
  if (!data) return error ? <Failure error={error} /> : <Notice>Loading…</Notice>;

  const { boards, replays, scoreboards, more } = data;
  const live = boards.filter(({ replay }) => !replay);
  const run = replays.find((each) => chosen && each.run?.mark === chosen)?.run;
  const heading =
    boards.find(({ id, replay }) => chosen && (id === chosen || replay?.mark === chosen)) ??
    (run ? undefined : (live.find(({ topic }) => topic === service) ?? live[0] ?? boards[0]));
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
          {heading ? <Board heading={heading} /> : <NoBoard run={run} />}
        </>
      )}
    </>
  );
}
