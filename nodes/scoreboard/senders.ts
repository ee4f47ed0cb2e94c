import { randomUUID } from 'node:crypto';
import type { Node, NodeAPI } from 'node-red';
import type { Entrant } from '../../evaluation/backtest/scoreboard/charge.ts';
import type { Message } from '../common/topic.ts';

// These pass a forecast on as it is, and may carry those of several predictors.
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
  // By message, and by delivery while a relayed message is being cloned.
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
