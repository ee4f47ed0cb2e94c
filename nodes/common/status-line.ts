import type { Node, NodeStatus, NodeStatusFill } from 'node-red';
import { onceATurn } from '../../lib/support/clock.ts';
import { type Line, StatusDigest } from './status-digest.ts';

const LONGEST_STATUS = 64;

export interface StatusLine {
  /** Give the `topic` when the text is about one service of several. */
  show(fill: NodeStatusFill, text: string, topic?: string): void;
  /** Does nothing if something has just been shown. */
  showIdle(text: string): void;
  stopShowing(): void;
}

function statusOf({ fill, text, others = 0 }: Line): NodeStatus {
  const short = text.length > LONGEST_STATUS ? `${text.slice(0, LONGEST_STATUS - 1)}…` : text;
  return { fill, shape: fill === 'red' ? 'ring' : 'dot', text: others > 0 ? `${short} (+${others} more)` : short };
}

/** Of the thousand statuses that a large fleet's round brings, only the first and the last are sent to the editor. */
export function statusLine(node: Node, intervalSeconds: () => number): StatusLine {
  const digest = new StatusDigest();
  let hasSent = false;
  let waiting: { line: Line; topic?: string } | undefined;

  function send(line: Line, topic?: string): void {
    // A topic that has missed two intervals is no longer spoken for.
    node.status(statusOf(topic === undefined ? line : digest.sum(line, performance.now() - 2000 * intervalSeconds())));
  }
  const endTurn = onceATurn(() => {
    if (waiting) send(waiting.line, waiting.topic);
    hasSent = false;
    waiting = undefined;
  });
  return {
    show(fill, text, topic): void {
      const line = { fill, text };
      if (topic !== undefined) digest.note(topic, line, performance.now());
      if (hasSent) waiting = { line, topic };
      else send(line, topic);
      hasSent = true;
      endTurn();
    },
    showIdle(text): void {
      if (!hasSent) node.status({ fill: 'grey', shape: 'ring', text });
    },
    stopShowing: endTurn.cancel,
  };
}
