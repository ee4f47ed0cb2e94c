import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { NodeAPI } from 'node-red';
import { parseTopic } from '../../lib/model/events.ts';
import { replayMessageId, replayTopic } from '../../lib/model/replay.ts';
import { endReplay, type ReplayOutcome, runningReplays } from '../common/replays.ts';
import type { Message } from '../common/topic.ts';
import { Pacer } from './pacer.ts';
import type { Source } from './source.ts';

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
export async function play(RED: NodeAPI, { subject, rows }: Source, player: Player): Promise<Played> {
  const { pauseMs, patienceSeconds, signal, send } = player;
  const mark = randomBytes(4).toString('hex');
  const played: Played = { mark, outcome: 'finished', sent: 0 };
  const shared = { topic: replayTopic(subject, mark), ...parseTopic(subject), replay: mark };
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
      if (performance.now() < due) await sleep(due - performance.now(), undefined, { signal });
    }
  } catch (error) {
    if (!signal.aborted) Object.assign(played, { outcome: 'failed', error });
  }
  if (signal.aborted) played.outcome = 'stopped';
  pacer.close();
  endReplay(mark, played.outcome);
  return played;
}
