import type { Fleet } from '../../fleet/index.ts';
import type { REPLAY_OUTCOMES } from '../../lib/model/comparison.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DEFAULT_SITE, type FleetEvent, topicOf } from '../../lib/model/events.ts';
import { replayOriginOf } from '../../lib/model/replay.ts';
import { BoundedMap } from '../../lib/support/bounded-map.ts';

export type Message = Record<string, unknown>;

export function topicOfMessage({ topic }: Message): string {
  if (typeof topic === 'string' && topic !== '') return topic;
  throw new EdgetideError('invalid', 'The message has no topic.', 'Keep the service’s name in msg.topic.');
}

/** Returns the key of a message's state. Each replay has keys of its own, apart from the live ones. */
export function stateKey(topic: string, { replay }: Message): string {
  return replay ? `replay ${JSON.stringify(replay)} ${topic}` : topic;
}

/** Deletes a replay's states, and returns their keys. */
export function forgetReplay(states: Map<string, unknown>, mark: string): string[] {
  const prefix = stateKey('', { replay: mark });
  const keys = [...states.keys()].filter((key) => key.startsWith(prefix));
  for (const key of keys) states.delete(key);
  return keys;
}

const MOST_TOPICS = 10_000;

/** Returns a map that drops its oldest entry past a limit, since a flow can send any number of topics. */
export function topicMap<Value>(onDropped?: (topic: string) => void): Map<string, Value> {
  return new BoundedMap(MOST_TOPICS, onDropped);
}

/** Whether the message began at the balancer, and its service or site was deleted while it was on its way. */
export function isOrphan({ topic, service, site = DEFAULT_SITE, replay }: Message, fleet: Fleet): boolean {
  if (replay || typeof service !== 'string' || typeof site !== 'string' || topic !== topicOf({ service, site }))
    return false;
  const { services, sites } = fleet.view;
  return !services.has(service) || !sites().includes(site);
}

/** Returns the topics that a change of a service concerns: one site's if it was seeded, and otherwise all. */
export function topicsChanged(
  { service, change, site }: Extract<FleetEvent, { type: 'service' }>,
  fleet: Fleet,
): string[] {
  const sites = change === 'seeded' ? [site ?? DEFAULT_SITE] : fleet.view.sites();
  return sites.map((each) => topicOf({ service, site: each }));
}

/** Returns every topic if this orchestrator has just become the leader, since what nodes remember of them is stale. */
export function topicsTakenOver(event: FleetEvent, fleet: Fleet): string[] {
  if (event.type !== 'leadership' || event.role !== 'leader') return [];
  const { services, sites } = fleet.view;
  return [...services.keys()].flatMap((service) => sites().map((site) => topicOf({ service, site })));
}

/** The running replays, by mark. Each returns the message that it sent for a row, by default the latest row. */
export const runningReplays = new Map<string, (row?: number) => Message>();

export type ReplayOutcome = (typeof REPLAY_OUTCOMES)[number];
type EndListener = (mark: string, outcome: ReplayOutcome) => void;

// The end of a replay is not sent down the wire, where a predictor would take it for demand.
const endListeners = new Set<EndListener>();

/** Returns the function that stops listening. */
export function onReplayEnd(listener: EndListener): () => void {
  endListeners.add(listener);
  return () => endListeners.delete(listener);
}

export function endReplay(mark: string, outcome: ReplayOutcome): void {
  runningReplays.delete(mark);
  for (const listener of endListeners) listener(mark, outcome);
}

/** Restores the replay's mark, if a node on the way has dropped it. */
export function withReplayMark(message: Message): Message {
  const origin = message.replay ? undefined : replayOriginOf(message);
  return origin ? Object.assign(message, { replay: origin.mark }) : message;
}
