import {
  boardSchema,
  comparisonsSchema,
  parseReplayRequest,
  replayerSchema,
  replayRequestSchema,
} from '../../../lib/model/comparison.ts';
import type { Route } from '../route.ts';
import { route } from '../route.ts';

export const COMPARISON_ROUTES: Route[] = [
  route({
    id: 'listBoards',
    answeredBy: 'elected',
    summary: 'The boards of the scoreboard nodes that run, and the replay nodes',
    answer: comparisonsSchema,
    handle: ({ comparisons }) => comparisons.view(),
  }),
  route({
    id: 'getBoard',
    answeredBy: 'elected',
    summary: 'A board’s ranking, and demand beside each forecast',
    answer: boardSchema,
    handle: ({ comparisons, name }) => comparisons.board(name),
  }),
  route({
    id: 'startReplay',
    answeredBy: 'elected',
    summary: 'Start a replay node; it changes nothing that is live',
    body: replayRequestSchema,
    answer: replayerSchema,
    async handle({ comparisons, name, body }) {
      const replayer = comparisons.replayer(name);
      await replayer.start(parseReplayRequest(body));
      return replayer.view();
    },
  }),
  route({
    id: 'stopReplay',
    answeredBy: 'elected',
    summary: 'Stop a replay node, if it is playing',
    answer: replayerSchema,
    handle({ comparisons, name }) {
      const replayer = comparisons.replayer(name);
      replayer.stop();
      return replayer.view();
    },
  }),
];
