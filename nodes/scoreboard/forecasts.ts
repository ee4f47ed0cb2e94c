import { randomUUID } from 'node:crypto';
import type { Node, NodeAPI } from 'node-red';
import type { Counted } from '../../evaluation/backtest/replay.ts';
import type { Entrant } from '../../evaluation/backtest/scoreboard/charge.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { replayOriginOf } from '../../lib/model/replay.ts';
import { quote } from '../../lib/model/validate.ts';
import { type Message, runningReplays } from '../common/topic.ts';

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

// These node types pass a forecast on unchanged, and may carry those of several predictors.
const RELAYS = new Set(['junction', 'link in', 'link out', 'switch', 'delay']);

interface Source {
  node: Node & { _flow?: { subflowInstance?: Partial<Entrant>; subflowDef?: Partial<Entrant> } };
  port: number;
}

export interface Senders {
  of(message: Message): Entrant;
  close(): void;
}

function entrantOf({ node, port }: Source, { predictor }: Message): Entrant {
  const { subflowInstance, subflowDef } = node._flow ?? {};
  // Another node may have inherited msg.predictor from one of ours before it.
  const label = node.type.startsWith('edgetide-') && typeof predictor === 'string' ? predictor : undefined;
  const name = subflowInstance?.name || subflowDef?.name || node.name || label || `${node.type} ${node.id}`;
  return port === 0 ? { id: node.id, name } : { id: `${node.id}:${port + 1}`, name: `${name}:${port + 1}` };
}

/** A message does not say which node sent it, but Node-RED's hooks do. */
export function watchSenders(RED: NodeAPI, receiver: string): Senders {
  const label = `edgetide-scoreboard-${randomUUID()}`;
  // The keys are messages, and deliveries while a relayed message is being cloned.
  const sources = new WeakMap<object, Source>();

  RED.hooks.add(`onSend.${label}`, (deliveries) => {
    for (const delivery of deliveries) {
      const first = RELAYS.has(delivery.source.node?.type) && sources.get(delivery.msg);
      if (first) sources.set(delivery, first);
    }
  });
  RED.hooks.add(`preDeliver.${label}`, (delivery) => {
    const { id, node } = delivery.destination as { id: string; node?: Node };
    if (!delivery.source.node || (id !== receiver && !RELAYS.has(node?.type ?? ''))) return;
    sources.set(delivery.msg, sources.get(delivery) ?? delivery.source);
  });

  return {
    of(message): Entrant {
      const source = sources.get(message);
      if (source) return entrantOf(source, message);
      const name = typeof message.predictor === 'string' ? message.predictor : 'unnamed';
      return { id: name, name };
    },
    close: () => RED.hooks.remove(`*.${label}`),
  };
}
