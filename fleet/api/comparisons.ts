import type {
  BoardHeading,
  BoardView,
  ComparisonsView,
  ReplayerView,
  ReplayRequest,
} from '../../lib/model/comparison.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { quote } from '../../lib/model/validate.ts';

const MOST_LISTED = 1000;

/** A scoreboard node. */
export interface BoardSource {
  headings(): BoardHeading[];
  board(id: string): BoardView | undefined;
}

/** A replay node. */
export interface Replayer {
  view(): ReplayerView;
  /** Resolves once the demand has been read, and is being sent. */
  start(request: ReplayRequest): Promise<void>;
  stop(): void;
}

function inOrder(a: BoardHeading, b: BoardHeading): number {
  if (a.replay && b.replay) return b.updated - a.updated;
  return Number(!a.replay) - Number(!b.replay) || a.topic.localeCompare(b.topic) || a.id.localeCompare(b.id);
}

/** The scoreboard and replay nodes that run, by their IDs, through which the API reaches them. */
export class Comparisons {
  readonly scoreboards: Map<string, BoardSource> = new Map();
  readonly replayers: Map<string, Replayer> = new Map();

  view(): ComparisonsView {
    const boards = [...this.scoreboards.values()].flatMap((source) => source.headings()).sort(inOrder);
    return {
      scoreboards: this.scoreboards.size,
      boards: boards.slice(0, MOST_LISTED),
      more: Math.max(boards.length - MOST_LISTED, 0),
      replays: [...this.replayers.values()].map((replayer) => replayer.view()),
    };
  }

  board(id: string): BoardView {
    for (const source of this.scoreboards.values()) {
      const board = source.board(id);
      if (board) return board;
    }
    throw new EdgetideError(
      'not-found',
      `There is no board ${quote(id)}.`,
      'It may have been cleared; choose another.',
    );
  }

  replayer(id: string): Replayer {
    const replayer = this.replayers.get(id);
    if (replayer) return replayer;
    throw new EdgetideError('not-found', `No replay node ${quote(id)} is running.`, 'Enable it, and deploy.');
  }

  /** The name of the file that a replay plays, if it plays one. */
  traceOf(mark: string): string | undefined {
    return [...this.replayers.values()].map((each) => each.view().run).find((run) => run?.mark === mark)?.trace;
  }
}
