import { randomBytes } from 'node:crypto';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import type { Node, NodeAPI } from 'node-red';
import { Backlog } from '../../evaluation/backtest/replay.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { parseTopic } from '../../lib/model/events.ts';
import { replayMessageId, replayOriginOf, replayTopic } from '../../lib/model/replay.ts';
import { quote } from '../../lib/model/validate.ts';
import { endReplay, type Message, type ReplayOutcome, runningReplays } from '../common/topic.ts';
import type { Source } from './source.ts';

const LOOK_AGAIN_MS = 50;

interface RuntimeNode extends Node {
  wires?: string[][];
  /** How many of its input handlers take `done`. The runtime has no public way to ask. */
  _expectedDoneCount?: number;
}

/** Follows a replay's messages through the flow, by Node-RED's hooks, so that one row at a time is under way. */
class Pacer {
  readonly #RED: NodeAPI;
  readonly #mark: string;
  readonly #backlog = new Backlog();
  #row = 0;
  #hasMoved = false;
  #wake: (() => void) | undefined;

  constructor(RED: NodeAPI, mark: string) {
    this.#RED = RED;
    this.#mark = mark;
    const backlog = this.#backlog;
    RED.hooks.add(`onReceive.${this.#label}`, ({ msg, destination }) => {
      this.#follow(msg, (row, now) => {
        const { id, type, wires, _expectedDoneCount } = destination.node as RuntimeNode;
        const neverSaysDone = _expectedDoneCount === 0;
        const isUnwired = !wires?.some(({ length }) => length > 0);
        backlog.received(id, row, now, isUnwired || type.startsWith('edgetide-'));
        if (neverSaysDone) backlog.finished(id, row, now);
      });
    });
    RED.hooks.add(`onSend.${this.#label}`, (events) => {
      for (const { msg, source } of events) this.#follow(msg, (row, now) => backlog.answered(source.id, row, now));
    });
    RED.hooks.add(`onComplete.${this.#label}`, ({ msg, node, error }) => {
      this.#follow(msg, (row, now) => backlog[error ? 'answered' : 'finished'](node.id, row, now));
    });
  }

  get #label(): string {
    return `edgetide-replay-${this.#mark}`;
  }

  /** Resolves when the flow has dealt with the row just sent. It always lets the event loop turn. */
  async settled(row: number, patienceSeconds: number, signal: AbortSignal): Promise<void> {
    this.#row = row;
    while (!signal.aborted) {
      this.#hasMoved = false;
      // Node-RED delivers on the next turn, so after a turn in which nothing moved, nothing is on a wire.
      await nextTurn();
      if (this.#hasMoved) continue;
      const wait = this.#backlog.wait(performance.now());
      if (!wait) break;
      if (wait.isBusy && performance.now() - wait.since > patienceSeconds * 1000) {
        const name = quote(this.#RED.nodes.getNode(wait.node)?.name || wait.node);
        const remedy = 'Check that it sends a forecast or calls node.done(), or raise Patience in the replay’s form.';
        throw new EdgetideError('unavailable', `The node ${name} has not answered for ${patienceSeconds} s.`, remedy);
      }
      await this.#movement();
    }
    this.#row = row + 1;
  }

  close(): void {
    this.#RED.hooks.remove(`*.${this.#label}`);
  }

  #movement(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, LOOK_AGAIN_MS);
      this.#wake = (): void => {
        clearTimeout(timer);
        resolve();
      };
    });
  }

  #follow(message: object | undefined, note: (row: number, now: number) => void): void {
    const origin = message && replayOriginOf(message);
    if (origin?.mark !== this.#mark) return;
    note(origin.row ?? this.#row, performance.now());
    this.#hasMoved = true;
    this.#wake?.();
  }
}

export interface Player {
  /** The least time between two rows. */
  pauseMs: number;
  patienceSeconds: number;
  signal: AbortSignal;
  send(message: Message, sent: number): void;
}

export interface Played {
  mark: string;
  outcome: ReplayOutcome;
  sent: number;
  error?: unknown;
}

/** Sends each row as the balancer would have, under a mark and a topic of this run's own. */
export async function play(RED: NodeAPI, { topic, rows }: Source, player: Player): Promise<Played> {
  const { pauseMs, patienceSeconds, signal, send } = player;
  const mark = randomBytes(4).toString('hex');
  const played: Played = { mark, outcome: 'finished', sent: 0 };
  const shared = { topic: replayTopic(topic, mark), ...parseTopic(topic), replay: mark };
  const messageFor = (row = played.sent - 1): Message => ({
    _msgid: replayMessageId(mark, row),
    ...shared,
    payload: rows[row]?.demand,
    ...rows[row],
  });

  const pacer = new Pacer(RED, mark);
  runningReplays.set(mark, messageFor);
  try {
    while (played.sent < rows.length && !signal.aborted) {
      const row = played.sent++;
      const due = performance.now() + pauseMs;
      send(messageFor(row), played.sent);
      await pacer.settled(row, patienceSeconds, signal);
      const early = due - performance.now();
      if (early > 0) await sleep(early, undefined, { signal });
    }
  } catch (error) {
    if (!signal.aborted) Object.assign(played, { outcome: 'failed', error });
  }
  if (signal.aborted) played.outcome = 'stopped';
  pacer.close();
  endReplay(mark, played.outcome);
  return played;
}
