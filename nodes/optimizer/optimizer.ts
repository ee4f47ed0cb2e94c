import type { Fleet } from '../../fleet/index.ts';
import { atStep } from '../../lib/model/capacity.ts';
import { type FleetEvent, topicOf } from '../../lib/model/events.ts';
import { liveTopicOf } from '../../lib/model/replay.ts';
import { formatNumber } from '../../lib/model/units.ts';
import { decide, type ForecastInput } from '../../lib/optimizer/decide.ts';
import type { SizingState } from '../../lib/optimizer/size.ts';
import type { Behaviour, Context } from '../common/define-node.ts';
import { nodeModule } from '../common/define-node.ts';
import { NUMBERS } from '../common/form-rules.ts';
import { watchSenders } from '../common/senders.ts';
import { formNumber, policyOf } from '../common/settings.ts';
import type { Message } from '../common/topic.ts';
import {
  forgetReplay,
  isOrphan,
  onReplayEnd,
  stateKey,
  topicMap,
  topicOfMessage,
  topicsChanged,
  topicsTakenOver,
} from '../common/topic.ts';

/** What the optimizer remembers of one topic. `predictor` is the model that its account of the goal is about. */
type Memory = Map<string, { state: SizingState | undefined; count: number; predictor: unknown }>;

function forgetStale(memory: Memory, event: FleetEvent, fleet: Fleet): void {
  if (event.type === 'service' && (event.change === 'deleted' || event.change === 'unit'))
    for (const topic of topicsChanged(event, fleet)) memory.delete(topic);
  for (const topic of topicsTakenOver(event, fleet)) memory.delete(topic);
}

function optimizer(context: Context): Behaviour {
  const { id, form, fleet, send, show, keep } = context;
  const starts = formNumber(form.starts, NUMBERS.starts, 'The starts a minute');
  const policy = { ...policyOf(form), starts };
  const { damping, core } = policy;
  // The account tallies every head-room, so it holds for a new goal too.
  const memory = keep<Memory>('sizing', {
    terms: { damping, core },
    start: topicMap,
    onEvent: (kept, event) => forgetStale(kept, event, fleet),
  });
  const stopListening = onReplayEnd((mark) => forgetReplay(memory, mark));
  const senders = watchSenders(context);
  const coreTrouble = (): string | undefined =>
    core && !fleet.view.host(core.host) ? `the core host ${core.host} is not in the fleet` : undefined;
  const forecastArrived = fleet.optimize(id);
  let sawNoTopic = false;

  function answer(topic: string, input: ForecastInput, message: Message): Message | undefined {
    const key = stateKey(topic, message);
    const last = memory.get(key);
    const live = fleet.scalingInput(liveTopicOf(topic));
    // A replay has its own count, demand, step and clock.
    const demand = typeof message.demand === 'number' ? message.demand : null;
    const interval = typeof message.interval === 'number' ? message.interval : live.interval;
    const facts = message.replay
      ? {
          ...live,
          service: atStep(live.service, live.interval, interval),
          interval,
          current: last?.count ?? 0,
          ready: last?.count ?? 0,
          asleep: false,
          unbacked: 0,
          following: undefined,
          demand,
        }
      : live;
    const now = message.replay && typeof message.time === 'number' ? message.time : Date.now();
    const { predictor = last?.predictor } = message;
    const { peaks, following } = last?.state ?? {};
    const known = predictor === last?.predictor ? last?.state : last?.state && { peaks, following };
    const { decision, state, fault } = decide(known, input, facts, policy, now);
    memory.set(key, { state, count: decision.after, predictor });

    const { forecast, after } = decision;
    // Loads come up to ten times a second, so only those that change the count go down the flow.
    if ('isLoad' in input && after === (last?.count ?? facts.current)) return undefined;
    const prompt = 'burst' in input ? ' burst' : 'isLoad' in input ? ' load' : undefined;
    if (!message.replay) {
      if ('payload' in input) senders.judge(senders.of(message), topic, fault);
      if (!prompt) fleet.noteForecast(id, topic, fault);
      const trouble = fault ?? coreTrouble();
      const basis = prompt ?? (forecast === null ? '' : ` ${formatNumber(forecast)}`);
      const text = `${topic}${basis} → ${after}${trouble ? `: ${trouble}` : ''}`;
      show(trouble || (forecast === null && !('isLoad' in input)) ? 'yellow' : 'green', text, topic);
    }
    return Object.assign(message, { payload: after, decision });
  }

  /** Answers a burst, a load or an overdue forecast, for which no predictor sends a message. */
  function decideWithoutMessage({ service, site }: { service: string; site: string }, input: ForecastInput): void {
    const topic = topicOf({ service, site });
    const message = { topic, service, site };
    const answered = isOrphan(message, fleet) ? undefined : answer(topic, input, message);
    if (answered) send(answered);
  }

  const troubleAtStart = coreTrouble();
  if (troubleAtStart) show('yellow', troubleAtStart);

  return {
    idle: 'waiting for a forecast',
    onInput(message): Message | undefined {
      if (isOrphan(message, fleet)) return undefined;
      sawNoTopic ||= !message.topic;
      const topic = topicOfMessage(message);
      if (!message.replay) forecastArrived(topic);
      return answer(topic, { payload: message.payload, spread: message.spread }, message);
    },
    onEvent(event): void {
      if (event.type === 'sample') sawNoTopic = false;
      if (event.type === 'gap' && event.stale) show('yellow', `${topicOf(event)} stale, holding`, topicOf(event));
      if (event.type === 'burst' && event.optimizer === id) decideWithoutMessage(event, { burst: event.demand });
      if (event.type === 'load' && event.optimizer === id) decideWithoutMessage(event, { isLoad: true });
      if (event.type !== 'overdue' || event.optimizer !== id) return;
      const fault = sawNoTopic ? 'A forecast arrived without its topic' : 'No forecast arrived in time';
      if (form.fallback === false) fleet.noteForecast(id, topicOf(event), fault);
      else decideWithoutMessage(event, { fault });
    },
    onClose(): void {
      stopListening();
      senders.close();
    },
  };
}

export default nodeModule('edgetide-optimizer', optimizer);
