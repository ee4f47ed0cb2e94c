import type { Node, NodeStatus, NodeStatusFill } from 'node-red';
import { onceATurn } from '../../support/once-a-turn.ts';

const LONGEST_STATUS = 64;

export interface StatusLine {
  show(fill: NodeStatusFill, text: string): void;
  stopShowing(): void;
}

/** Of the thousand statuses that a large fleet's round brings, only the first and the last are sent to the editor. */
export function statusLine(node: Node): StatusLine {
  let hasSent = false;
  let waiting: NodeStatus | undefined;
  const endTurn = onceATurn(() => {
    if (waiting) node.status(waiting);
    hasSent = false;
    waiting = undefined;
  });
  return {
    show(fill, text): void {
      const short = text.length > LONGEST_STATUS ? `${text.slice(0, LONGEST_STATUS - 1)}…` : text;
      const status: NodeStatus = { fill, shape: fill === 'red' ? 'ring' : 'dot', text: short };
      if (hasSent) waiting = status;
      else node.status(status);
      hasSent = true;
      endTurn();
    },
    stopShowing: endTurn.cancel,
  };
}
