import { isDeepStrictEqual } from 'node:util';
import type { Counted } from '../../evaluation/backtest/replay.ts';
import type { Rules } from '../../evaluation/backtest/scoreboard.ts';
import type { Fleet } from '../../fleet/index.ts';
import { ratingOf } from '../../lib/model/capacity.ts';
import { type PredictorScore, RANK_ORDERS } from '../../lib/model/comparison.ts';
import { parseTopic, topicOf } from '../../lib/model/events.ts';
import { liveTopicOf } from '../../lib/model/replay.ts';
import { MOST_REPLICAS } from '../../lib/model/service.ts';
import { formatNumber, formatPercent } from '../../lib/model/units.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import { type Behaviour, type Context, nodeModule } from '../common/define-node.ts';
import { NUMBERS, parseCapacity } from '../common/form-rules.ts';
import { type Form, filled, formChoice, formNumber, policyOf } from '../common/settings.ts';
import { type Message, onReplayEnd, topicMap, topicOfMessage, topicsChanged } from '../common/topic.ts';
import { type Board, Boards } from './boards.ts';
import { countedOf, replayedFor, watchSenders } from './forecasts.ts';
import { Shadowing } from './shadowing.ts';

/** Checks the form, and returns a function that gives a topic's scoring rules from its service's current definition. */
function rulesOf(form: Form, fleet: Fleet): (topic: string, isReplay: boolean) => Rules {
  const policy = policyOf(form);
  const capacity = parseCapacity(filled(form.capacity));
  const order = formChoice(filled(form.order) ?? 'goal', RANK_ORDERS, 'What to rank by');
  const warmUp = formNumber(form.warmUp, NUMBERS.warmUp, 'The warm-up');
  const { goal = DEFAULT_GOAL } = policy;

  return (topic, isReplay) => {
    const name = parseTopic(topic).service;
    const known = fleet.view.services.get(name)?.service;
    const service = known
      ? { name, ...ratingOf(known), replicas: known.replicas }
      : capacity && { name, capacity, replicas: { min: 1, max: MOST_REPLICAS } };
    // A service's capacity is for the fleet's interval, and a replay may have another step.
    const ratedFor = known && isReplay ? fleet.interval : undefined;
    return { sizing: service ? { service, policy, ratedFor } : undefined, order, goal, warmUp };
  };
}

function describe({ predictor, error, unserved, instanceHours, missed }: PredictorScore, place: number): string {
  const figures = [
    unserved !== null && `${formatPercent(unserved)} unserved`,
    instanceHours !== null && `${formatNumber(instanceHours)} instance hours`,
    `${formatPercent(error)} error`,
    missed > 0 && `${missed} missed`,
  ];
  return `${place + 1}. ${predictor}: ${figures.filter(Boolean).join(', ')}`;
}

function rankingMessage({ topic, replay, scores }: Board, ranking: PredictorScore[]): Message {
  const payload = ranking.map((score, place) => ({ rank: place + 1, ...score }));
  const summary = ranking.map(describe).join('\n');
  return { topic, ...parseTopic(topic), payload, summary, intervals: scores.intervals, ...(replay ? { replay } : {}) };
}

function leaderText({ topic, replay, scores }: Board, [leader, second]: PredictorScore[]): string {
  const title = replay ? 'replay' : topic;
  if (!leader || scores.intervals === 0) return `${title}: no interval scored`;
  const { predictor, unserved, error } = leader;
  const figure =
    unserved === null ? `${formatPercent(error)} error; no capacity set` : `${formatPercent(unserved)} unserved`;
  const isTied = second !== undefined && isDeepStrictEqual({ ...second, predictor }, leader);
  return `${title}: ${predictor} ${isTied ? `ties with ${second.predictor}` : 'leads'}, ${figure}`;
}

const REPLAY_REPORT_MS = 1000;
// This is long enough to read a replay's result before live scores take the status back.
const RESULT_SHOWN_MS = 30_000;

function scoreboard({ RED, id, form, fleet, send, show, fail }: Context): Behaviour {
  const { comparisons } = fleet;
  const shadowing = new Shadowing(filled(form.inCharge)?.toString(), fail);
  const boards = new Boards({
    id,
    name: String(form.name || 'scoreboard'),
    fleet,
    rulesFor: rulesOf(form, fleet),
    inChargeOf: (topic) => shadowing.inChargeOf(topic),
  });
  comparisons.scoreboards.set(id, boards);
  const latest = topicMap<Counted>();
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
    const topic = liveTopicOf(topicOfMessage(replayed ?? message));
    const entrant = shadowing.enter(senders.of(message), isRunning);
    // The forecast is copied, since the optimizer reuses the message.
    const forecast = { payload: message.payload, spread: message.spread };
    const last = message.replay ? undefined : latest.get(topic);
    const time = typeof message.time === 'number' ? message.time : last?.time;
    const wasTroubled = shadowing.trouble !== undefined;
    // It is passed on before it is scored, so that a forecast that cannot be scored still sets the target.
    if (!message.replay && shadowing.admits(topic, entrant, time)) send([message, null]);
    if (wasTroubled && !shadowing.trouble) show('green', `${entrant.name} is in charge`);

    const counted = countedOf(replayed ?? message, last, entrant.name);
    const board = boards.open(topic, message, counted.interval);
    if (!board.scores.add(entrant.name, counted, forecast)) return;
    boards.changed(board);
    if (replayed && performance.now() - board.reportedAt < REPLAY_REPORT_MS) return;
    report(board, board.replay ? { final: false } : { inCharge: shadowing.inChargeOf(topic) ?? null });
  }

  function applyControl({ reset, inCharge, service }: Message): void {
    const only = filled(service)?.toString();
    if (inCharge !== undefined) shadowing.handTo(inCharge, only);
    if (reset) boards.clear(only);
    show('grey', reset ? 'scores cleared' : `${inCharge} is in charge`);
  }

  const stopListening = onReplayEnd((mark, outcome) => {
    for (const board of boards.endReplay(mark, outcome)) report(board, { final: true, outcome });
  });

  return {
    idle: 'waiting for forecasts',
    onInput(message): undefined {
      if (message.reset || message.inCharge !== undefined) applyControl(message);
      else score(message);
    },
    onEvent(event): void {
      if (event.type === 'sample') latest.set(topicOf(event), event);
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
      boards.close();
    },
  };
}

export default nodeModule('edgetide-scoreboard', scoreboard);
