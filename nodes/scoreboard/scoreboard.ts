import type { NodeAPI } from 'node-red';
import type { Counted } from '../../evaluation/backtest/replay.ts';
import { topicOf } from '../../lib/model/events.ts';
import { subjectOf } from '../../lib/model/replay.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { defineNode } from '../common/define-node.ts';
import { onReplayEnd } from '../common/replays.ts';
import { filled } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';
import { remember, topicOfMessage, topicsChanged } from '../common/topic.ts';
import { Archive } from './archive.ts';
import { type Board, Boards } from './boards.ts';
import { countedOf, replayedFor } from './entry.ts';
import { Publisher } from './publisher.ts';
import { leaderText, rankingMessage } from './report.ts';
import { rulesOf } from './rules.ts';
import { watchSenders } from './senders.ts';
import { Shadowing } from './shadowing.ts';

const REPLAY_REPORT_MS = 1000;
// Long enough to read a replay's result before live scores take the status back.
const RESULT_SHOWN_MS = 30_000;

function scoreboard(RED: NodeAPI, { id, form, fleet, send, show, fail }: Context): Behaviour {
  const { comparisons } = fleet;
  const archive = new Archive(fleet.storage, id);
  const boards = new Boards({ node: id, rulesFor: rulesOf(form, fleet), archive, resumes: comparisons.isFirstRun(id) });
  const shadowing = new Shadowing(filled(form.inCharge)?.toString(), fail);
  const publisher = new Publisher({
    name: String(form.name || 'scoreboard'),
    boards,
    archive,
    holderOf: (topic) => shadowing.holderOf(topic),
    traceOf: (mark) => comparisons.traceOf(mark),
  });
  comparisons.scoreboards.set(id, publisher);
  const latest = new Map<string, Counted>();
  const senders = watchSenders(RED, id);
  const isRunning = (entrant: string): boolean => Boolean(RED.nodes.getNode(entrant.replace(/:\d+$/, '')));
  let replayShownUntil = 0;

  function report(board: Board, extra: Message): void {
    const ranking = board.scores.ranking();
    board.reportedAt = performance.now();
    if (board.replay) replayShownUntil = board.reportedAt + RESULT_SHOWN_MS;
    if (shadowing.trouble) show('red', shadowing.trouble.problem);
    else if (board.replay) show('blue', leaderText(board, ranking));
    else if (board.reportedAt >= replayShownUntil) show('green', leaderText(board, ranking));
    send([null, { ...rankingMessage(board, ranking), ...extra }]);
  }

  function score(message: Message): void {
    const replayed = replayedFor(message);
    if (replayed === null) return;
    const topic = subjectOf(topicOfMessage(replayed ?? message));
    const entrant = shadowing.enter(senders.of(message), isRunning);
    // A copy, since the optimizer reuses the message.
    const forecast = { payload: message.payload, spread: message.spread };
    const last = message.replay ? undefined : latest.get(topic);
    const time = typeof message.time === 'number' ? message.time : last?.time;
    const wasTroubled = shadowing.trouble !== undefined;
    // Before scoring, so that a forecast that cannot be scored still counts.
    if (!message.replay && shadowing.admits(topic, entrant, time)) send([message, null]);
    if (wasTroubled && !shadowing.trouble) show('green', `${entrant.name} is in charge`);

    const counted = countedOf(replayed ?? message, last, entrant.name);
    const board = boards.for(topic, message, counted.interval);
    if (!board.scores.add(entrant.name, counted, forecast)) return;
    publisher.changed(board);
    if (replayed && performance.now() - board.reportedAt < REPLAY_REPORT_MS) return;
    report(board, board.replay ? { final: false } : { inCharge: shadowing.holderOf(topic) ?? null });
  }

  function obey({ reset, inCharge, service }: Message): void {
    const only = filled(service)?.toString();
    if (inCharge !== undefined) shadowing.handTo(inCharge, only);
    if (reset) boards.clear(only);
    show('grey', reset ? 'scores cleared' : `${inCharge} is in charge`);
  }

  const stopListening = onReplayEnd((mark, outcome) => {
    for (const board of boards.take(({ replay }) => replay === mark)) {
      board.scores.finish();
      publisher.ended(board, outcome);
      report(board, { final: true, outcome });
    }
  });

  return {
    idle: 'waiting for forecasts',
    onInput(message): undefined {
      if (message.reset || message.inCharge !== undefined) obey(message);
      else score(message);
    },
    onEvent(event): void {
      if (event.type === 'sample') remember(latest, topicOf(event), event);
      // Just after a deploy, the forecast that is overdue was the old flow's to make.
      if (event.type === 'overdue' && latest.has(topicOf(event))) shadowing.overdue(topicOf(event));
      if (event.type !== 'service' || (event.change !== 'deleted' && event.change !== 'unit')) return;
      for (const topic of topicsChanged(event, fleet)) {
        shadowing.forget(topic);
        boards.clear(topic);
      }
    },
    onClose(): void {
      stopListening();
      senders.close();
      comparisons.scoreboards.delete(id);
      publisher.close();
    },
  };
}

export default function register(RED: NodeAPI): void {
  defineNode(RED, 'edgetide-scoreboard', (context) => scoreboard(RED, context));
}
