import { randomUUID } from 'node:crypto';
import type { Node } from 'node-red';
import { messageOf } from '../../lib/model/errors.ts';
import type { Context } from './define-node.ts';
import { SenderStatus } from './sender-status.ts';
import { type Message, withReplayMark } from './topic.ts';
import { RELAYS, wiringOf } from './wiring.ts';

type Named = { name?: string };

/** The runtime has no public way to ask which subflow a node is in. `node` is the subflow's own node. */
interface RuntimeFlow {
  subflowInstance?: Named;
  subflowDef?: Named;
  node?: Node;
  parent?: RuntimeFlow;
}
type RuntimeNode = Node & { _flow?: RuntimeFlow };

/** The output that a forecast came from. */
export interface Sender {
  node: RuntimeNode;
  port: number;
}

export interface Senders {
  of(message: Message): Sender | undefined;
  /** Shows the fault of a live forecast under the sender. With no `fault`, it notes that the forecast was good. */
  judge(sender: Sender | undefined, topic: string, fault: string | undefined): void;
  close(): void;
}

/** Returns the node as it is seen on a tab: itself, or the subflow that holds it. */
export function outermost(node: RuntimeNode): Node {
  let seen: Node = node;
  for (let flow: RuntimeFlow | undefined = node._flow; flow?.subflowInstance; flow = flow.parent)
    seen = flow.node ?? seen;
  return seen;
}

/**
 * Watches the predictors that are wired to a node. A message does not say which node sent it, but Node-RED's hooks do.
 * `onThrow` gets the message for which a predictor threw an error.
 */
export function watchSenders(
  { RED, id: receiver, fleet, fail }: Context,
  onThrow?: (sender: Sender, message: Message, fault: string) => void,
): Senders {
  const label = `edgetide-senders-${randomUUID()}`;
  const status = new SenderStatus(() => fleet.interval);
  // The keys are messages, and deliveries while a relayed message is being cloned.
  const senders = new WeakMap<object, Sender>();

  function judge(sender: Sender | undefined, topic: string, fault: string | undefined): void {
    const node = sender && outermost(sender.node);
    // Edgetide's own nodes show their faults themselves.
    if (node && !node.type.startsWith('edgetide-')) status.note(node, topic, fault, performance.now());
  }

  function noteThrow(node: RuntimeNode, message: Message, error: unknown): void {
    const seen = outermost(node);
    const feed = wiringOf(RED)
      .sendersTo(receiver)
      .find((each) => each.node.id === seen.id);
    // A node that fails on a message with no demand in it was not asked for a forecast.
    if (!feed || typeof message.topic !== 'string' || typeof message.demand !== 'number') return;
    const sender = { node, port: seen === node ? feed.port : 0 };
    // An error from a Function node belongs to another realm, so it is no `Error` here.
    const [fault = ''] = messageOf(Object(error).message ?? error).split('\n');
    if (!message.replay) judge(sender, message.topic, fault);
    onThrow?.(sender, message, fault);
  }

  RED.hooks.add(`onSend.${label}`, (deliveries) => {
    for (const delivery of deliveries) {
      const first = RELAYS.has(delivery.source.node?.type) && senders.get(delivery.msg);
      if (first) senders.set(delivery, first);
    }
  });
  RED.hooks.add(`preDeliver.${label}`, (delivery) => {
    const { id, node } = delivery.destination as { id: string; node?: Node };
    if (!delivery.source.node || (id !== receiver && !RELAYS.has(node?.type ?? ''))) return;
    senders.set(delivery.msg, senders.get(delivery) ?? delivery.source);
  });
  RED.hooks.add(`onComplete.${label}`, ({ msg, node, error }) => {
    try {
      if (error && msg) noteThrow(node.node, withReplayMark({ ...msg }), error);
    } catch (own) {
      fail(own);
    }
  });

  return {
    of: (message) => senders.get(message),
    judge,
    close(): void {
      RED.hooks.remove(`*.${label}`);
      status.close();
    },
  };
}
