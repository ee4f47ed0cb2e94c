import type { NodeAPI } from 'node-red';
import type { Counted } from '../../evaluation/backtest/replay.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { replayOriginOf } from '../../lib/model/replay.ts';
import { quote } from '../../lib/model/validate.ts';
import { outermost, type Sender } from '../common/senders.ts';
import { type Message, runningReplays } from '../common/topic.ts';
import type { Applicant } from './shadowing.ts';

/** Returns the replay's message that led to this one: null if the replay has ended, and undefined if there was none. */
export function replayedFor(message: Message): Message | null | undefined {
  const origin = replayOriginOf(message);
  if (!origin) return undefined;
  const sent = runningReplays.get(origin.mark)?.(origin.row);
  if (!sent) return null;
  // Without a row number, the message's own time is a better guess than the replay's latest.
  return origin.row === undefined ? { ...sent, ...message } : sent;
}

function isAmount(value: unknown): value is number {
  return typeof value === 'number' && Number.isFinite(value) && value >= 0;
}

/**
 * Returns the interval after which a forecast was made. `latest` fills in for a predictor that builds a new message.
 */
export function countedOf(message: Message, latest: Counted | undefined, predictor: string): Counted {
  const isLatest = message.time === undefined || message.time === latest?.time;
  const { time, interval, demand } = { ...(isLatest && latest), ...message };
  if (Number.isFinite(time) && isAmount(interval) && interval > 0 && isAmount(demand)) {
    return { time: Number(time), interval, demand };
  }
  const remedy = 'Keep msg.time, msg.interval and msg.demand as the balancer sends them.';
  throw new EdgetideError('invalid', `The forecast of ${quote(predictor)} cannot be matched with demand.`, remedy);
}

/** Names the predictor that sent the message, or that threw an error for it. */
export function applicantOf(sender: Sender | undefined, { predictor }: Message): Applicant {
  const model = typeof predictor === 'string' ? predictor : undefined;
  if (!sender) return { id: model ?? 'unnamed', name: model ?? 'unnamed' };
  const { node, port } = sender;
  const { subflowInstance, subflowDef } = node._flow ?? {};
  // Another node may have inherited msg.predictor from one of ours before it.
  const label = node.type.startsWith('edgetide-') ? model : undefined;
  const name = subflowInstance?.name || subflowDef?.name || node.name || label || `${node.type} ${node.id}`;
  const suffix = port === 0 ? '' : `:${port + 1}`;
  return { id: node.id + suffix, name: name + suffix, ...(subflowInstance && { subflow: outermost(node).id }) };
}

/** Whether the applicant with this ID still runs under this name. */
export function isStillCalled(RED: NodeAPI, id: string, name: string): boolean {
  const [, nodeId = id, output = 1] = /^(.*):(\d+)$/.exec(id) ?? [];
  const node = RED.nodes.getNode(nodeId);
  return Boolean(node) && applicantOf({ node, port: Number(output) - 1 }, { predictor: name }).name === name;
}
