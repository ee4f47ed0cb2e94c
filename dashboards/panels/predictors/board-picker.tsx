import type { VNode } from 'preact';
import type { BoardHeading } from '../../../lib/model/comparison.ts';
import { formatTime } from '../parts/format.ts';

interface Props {
  boards: BoardHeading[];
  /** How many the API left out. */
  more: number;
  chosen?: BoardHeading;
  onChoose(id: string): void;
}

export function titleOf({ topic, replay }: BoardHeading): string {
  if (!replay) return `${topic}, live`;
  return replay.trace ? `Replay of ${replay.trace}` : `Replay of ${topic}’s stored demand`;
}

export function BoardPicker({ boards, more, chosen, onChoose }: Props): VNode {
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
  return (
    <label class="et-inline et-board-picker">
      Scores of
      <select aria-label="Scores of" value={chosen?.id ?? ''} onChange={(event) => onChoose(event.currentTarget.value)}>
        {!chosen && <option value="">nothing yet</option>}
        {liveFirst.map((board) => (
          <option key={board.id} value={board.id}>
            {labelOf(board)}
          </option>
        ))}
        {more > 0 && <option disabled>and {more} more</option>}
      </select>
    </label>
  );
}
