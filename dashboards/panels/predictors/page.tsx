import './predictors.css';
import type { VNode } from 'preact';
import type { BoardHeading, BoardView, ComparisonsView, ReplayRun } from '../../../lib/model/comparison.ts';
import { parseTopic } from '../../../lib/model/events.ts';
import { formatTime } from '../parts/format.ts';
import { Card, Failure, Notice, Select, Toolbar } from '../parts/index.tsx';
import { editorUrl, usePoll } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { Charts, Ranking, titleOf } from './board.tsx';
import { ReplayControls } from './replay-controls.tsx';
import { inPageWords } from './trace-words.ts';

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
            <Notice key={note}>{inPageWords(note)}</Notice>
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
