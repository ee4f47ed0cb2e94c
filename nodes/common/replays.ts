import type { REPLAY_OUTCOMES } from '../../lib/model/comparison.ts';
import { replayOriginOf } from '../../lib/model/replay.ts';
import type { Message } from './topic.ts';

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
