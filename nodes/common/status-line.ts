import type { Node, NodeStatus, NodeStatusFill } from 'node-red';
import type { Fleet } from '../../fleet/index.ts';
import { onceATurn } from '../../lib/support/clock.ts';
import { topicMap } from './topic.ts';

export interface Line {
  fill: NodeStatusFill;
  text: string;
  /** How many more topics the node handles. */
  others?: number;
}

/** Combines the statuses of many topics, so that a service in trouble is not hidden by a healthy one. */
export class StatusDigest {
  // Both are in order of time, oldest first.
  readonly #seenAt = topicMap<number>((topic) => this.#troubled.delete(topic));
  readonly #troubled = new Map<string, Line>();

  note(topic: string, line: Line, now: number): void {
    this.#forget(topic);
    this.#seenAt.set(topic, now);
    if (line.fill === 'red' || line.fill === 'yellow') this.#troubled.set(topic, line);
  }

  /** Returns the status of the first troubled topic noted after `since`, or else `latest`. */
  sum(latest: Line, since: number): Line {
    for (const [topic, seenAt] of this.#seenAt) {
      if (seenAt > since) break;
      this.#forget(topic);
    }
    const [troubled] = this.#troubled.values();
    return { ...(troubled ?? latest), others: Math.max(this.#seenAt.size - 1, 0) };
  }

  #forget(topic: string): void {
    this.#seenAt.delete(topic);
    this.#troubled.delete(topic);
  }
}

export interface RoleStatus extends Pick<StatusLine, 'show' | 'showIdle'> {
  roleChanged(): void;
}

/** Wraps a status line so that, while this orchestrator does not lead, it says who does or why nobody does. */
export function roleStatus(line: StatusLine, leadership: Fleet['leadership']): RoleStatus {
  /** The node's latest status, unless that was about a topic, which a change of role makes out of date. */
  let own: Line | undefined;
  let idle = '';

  function showRole(): void {
    const { leader, problem } = leadership;
    if (leader) line.show('grey', `standby, ${leader.name} leads`);
    else line.show('yellow', problem ?? 'no leader');
  }

  return {
    show(fill, text, topic): void {
      own = topic === undefined ? { fill, text } : undefined;
      if (leadership.leads || fill === 'red') line.show(fill, text, topic);
      else showRole();
    },
    showIdle(text): void {
      idle = text;
      if (leadership.leads) line.showIdle(text);
      else if (!own) showRole();
    },
    roleChanged(): void {
      if (leadership.leads || own?.fill === 'red') line.show(own?.fill ?? 'grey', own?.text ?? idle);
      else showRole();
    },
  };
}

// An error gets more room, since its cause often comes last.
const LONGEST_STATUS = { error: 120, other: 64 };

export interface StatusLine {
  /** Give the `topic` when the text is about one service of several. */
  show(fill: NodeStatusFill, text: string, topic?: string): void;
  /** Does nothing if something has just been shown. */
  showIdle(text: string): void;
  stopShowing(): void;
}

function statusOf({ fill, text, others = 0 }: Line): NodeStatus {
  const longest = LONGEST_STATUS[fill === 'red' ? 'error' : 'other'];
  const short = text.length > longest ? `${text.slice(0, longest - 1)}…` : text;
  return { fill, shape: fill === 'red' ? 'ring' : 'dot', text: others > 0 ? `${short} (+${others} more)` : short };
}

/** A large fleet's round brings a thousand statuses, so only the first and last of each turn go to the editor. */
export function statusLine(node: Node, intervalSeconds: () => number): StatusLine {
  const digest = new StatusDigest();
  let hasSent = false;
  let waiting: { line: Line; topic?: string } | undefined;

  function send(line: Line, topic?: string): void {
    // A topic that has missed two intervals is left out of the status.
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
