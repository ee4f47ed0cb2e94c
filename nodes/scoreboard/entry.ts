import type { Counted } from '../../evaluation/backtest/replay.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { replayOriginOf } from '../../lib/model/replay.ts';
import { quote } from '../../lib/model/validate.ts';
import { runningReplays } from '../common/replays.ts';
import type { Message } from '../common/topic.ts';

/** What the replay sent that led to this message. Null if that replay has ended; undefined if there was none. */
export function replayedFor(message: Message): Message | null | undefined {
  const origin = replayOriginOf(message);
  if (!origin) return undefined;
  const sent = runningReplays.get(origin.mark)?.(origin.row);
  if (!sent) return null;
  // With no row to go by, the message's own time is better than the replay's latest.
  return origin.row === undefined ? { ...sent, ...message } : sent;
}

function isAmount(value: unknown): value is number {
  return typeof value === 'number' && Number.isFinite(value) && value >= 0;
}

/** The interval that a forecast was made after. `latest` fills in for a predictor that builds a new message. */
export function countedOf(message: Message, latest: Counted | undefined, predictor: string): Counted {
  const isLatest = message.time === undefined || message.time === latest?.time;
  const { time, interval, demand } = { ...(isLatest && latest), ...message };
  if (Number.isFinite(time) && isAmount(interval) && interval > 0 && isAmount(demand)) {
    return { time: Number(time), interval, demand };
  }
  const remedy = 'Keep msg.time, msg.interval and msg.demand as the balancer sends them.';
  throw new EdgetideError('invalid', `The forecast of ${quote(predictor)} cannot be matched with demand.`, remedy);
}
