import { isDeepStrictEqual } from 'node:util';
import type { Counted } from '../../evaluation/backtest/replay.ts';
import { checkRaw } from '../../evaluation/backtest/scoreboard/contestant.ts';
import type { RawForecast } from '../../evaluation/backtest/scoreboard/rounds.ts';
import type { Rules } from '../../evaluation/backtest/scoreboard.ts';
import type { Fleet } from '../../fleet/index.ts';
import { learns, ratingOf } from '../../lib/model/capacity.ts';
import { type PredictorScore, RANK_ORDERS } from '../../lib/model/comparison.ts';
import { parseTopic, topicOf } from '../../lib/model/events.ts';
import { liveTopicOf } from '../../lib/model/replay.ts';
import { MOST_REPLICAS } from '../../lib/model/service.ts';
import { formatError, formatNumber, formatPercent } from '../../lib/model/units.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import { type Behaviour, type Context, nodeModule } from '../common/define-node.ts';
import { NUMBERS, parseCapacity } from '../common/form-rules.ts';
import { type Sender, watchSenders } from '../common/senders.ts';
import { type Form, filled, formChoice, formNumber, policyOf } from '../common/settings.ts';
import { type Message, onReplayEnd, topicMap, topicOfMessage, topicsChanged } from '../common/topic.ts';
import { wiringOf } from '../common/wiring.ts';
import { type Board, Boards } from './boards.ts';
import { applicantOf, countedOf, isStillCalled, replayedFor } from './forecasts.ts';
import { Shadowing, startRoster } from './shadowing.ts';

/** Checks the form, and returns a function that gives a topic's scoring rules from its service's current definition. */
function rulesOf(form: Form, fleet: Fleet): (topic: string, isReplay: boolean) => Rules {
  const policy = policyOf(form);
  const capacity = parseCapacity(filled(form.capacity));
  const order = formChoice(filled(form.order) ?? 'goal', RANK_ORDERS, 'What to rank by');
  const warmUp = formNumber(form.warmUp, NUMBERS.warmUp, 'The warm-up');
  const { goal = DEFAULT_GOAL } = policy;

  return (topic, isReplay) => {
    const name = parseTopic(topic).service;
    const stored = fleet.view.services.get(name)?.service;
    // For a service that learns, the form's figure comes first, since it never changes and so keeps the scores.
    const rated = stored && !(learns(stored) && capacity) ? fleet.view.rated(stored) : undefined;
    const known = rated && !learns(rated) ? rated : undefined;
    const service = known
      ? { name, ...ratingOf(known), replicas: known.replicas }
      : capacity && { name, capacity, replicas: stored?.replicas ?? { min: 1, max: MOST_REPLICAS } };
    // A service's capacity is for the fleet's interval, and a replay may have another step.
    const ratedFor = known && isReplay ? fleet.interval : undefined;
    return { sizing: service ? { service, policy, ratedFor } : undefined, order, goal, warmUp };
  };
}

function errorText(error: number | null): string {
  return error === null ? 'no demand' : `${formatError(error)} error`;
}

function describe({ predictor, error, unserved, instanceHours, missed, fault }: PredictorScore, place: number): string {
  const figures = [
    unserved !== null && `${formatPercent(unserved)} unserved`,
    instanceHours !== null && `${formatNumber(instanceHours)} instance hours`,
    errorText(error),
    missed > 0 && `${missed} missed`,
    fault,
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
  const figure = unserved === null ? `${errorText(error)}; no capacity set` : `${formatPercent(unserved)} unserved`;
  const isTied = second !== undefined && isDeepStrictEqual({ ...second, predictor }, leader);
  return `${title}: ${predictor} ${isTied ? `ties with ${second.predictor}` : 'leads'}, ${figure}`;
}

const REPLAY_REPORT_MS = 1000;
// This is long enough to read a replay's result before live scores take the status back.
const RESULT_SHOWN_MS = 30_000;

function scoreboard(context: Context): Behaviour {
  const { RED, id, form, fleet, send, show, fail, keep } = context;
  const { comparisons } = fleet;
  const configured = filled(form.inCharge)?.toString();
  const shadowing = new Shadowing(keep('roster', { terms: configured, start: () => startRoster(configured) }), fail);
  const boards = new Boards({
    id,
    name: () => wiringOf(RED).distinctName(id, 'scoreboard'),
    fleet,
    open: keep('boards', { start: () => topicMap<Board>() }),
    lineUp: () => wiringOf(RED).lineUpOf(id),
    rulesFor: rulesOf(form, fleet),
    inChargeOf: (topic) => shadowing.inChargeOf(topic),
  });
  comparisons.scoreboards.set(id, boards);
  const latest = topicMap<Counted>();
  const senders = watchSenders(context, scoreThrow);
  const onDeployed = (): void => shadowing.keepOnly((entrant, name) => isStillCalled(RED, entrant, name));
  RED.events.on('flows:started', onDeployed);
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
    const sender = senders.of(message);
    const entrant = shadowing.enter(applicantOf(sender, message));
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
    const checked = checkRaw(forecast, board.rules.sizing, counted);
    if (!message.replay) senders.judge(sender, topic, 'fault' in checked ? checked.fault : undefined);
    add(board, entrant.name, counted, forecast);
  }

  /** A predictor that throws has missed the interval, and is ranked with its error. */
  function scoreThrow(sender: Sender, message: Message, fault: string): void {
    const replayed = replayedFor(message);
    if (replayed === null) return;
    const topic = liveTopicOf(topicOfMessage(replayed ?? message));
    const applicant = applicantOf(sender, message);
    const { name } = shadowing.enter({ id: applicant.subflow ?? applicant.id, name: applicant.name });
    const counted = countedOf(replayed ?? message, latest.get(topic), name);
    add(boards.open(topic, message, counted.interval), name, counted, { fault });
  }

  function add(board: Board, predictor: string, counted: Counted, forecast: RawForecast): void {
    if (!board.scores.add(predictor, counted, forecast)) return;
    boards.changed(board);
    if (board.replay && performance.now() - board.reportedAt < REPLAY_REPORT_MS) return;
    report(board, board.replay ? { final: false } : { inCharge: shadowing.inChargeOf(board.topic) ?? null });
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
    onClose(isRemoved): void {
      stopListening();
      RED.events.off('flows:started', onDeployed);
      senders.close();
      comparisons.scoreboards.delete(id);
      if (isRemoved) boards.clear(undefined);
      boards.close();
    },
  };
}

export default nodeModule('edgetide-scoreboard', scoreboard);
