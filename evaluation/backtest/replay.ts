import type { Sample } from '../../lib/model/events.ts';
import type { Trace } from './trace.ts';

export interface Counted {
  /** The interval's start, in Unix milliseconds. */
  time: number;
  /** In seconds. */
  interval: number;
  demand: number;
}

/** The rows that a replay sends. Gaps are left out, and show as jumps in time. */
export interface Recording {
  rows: Counted[];
  gaps: number;
  notes: string[];
}

export function recordingOfSamples(samples: Pick<Sample, keyof Counted>[], notes: string[] = []): Recording {
  const rows = samples
    .filter((sample): sample is Counted => sample.demand !== null)
    .map(({ time, interval, demand }) => ({ time, interval, demand }));
  return { rows, gaps: samples.length - rows.length, notes };
}

/** A trace with no times starts at the Unix epoch. */
export function recordingOfTrace(trace: Trace, usualInterval: number): Recording {
  const { rows, interval = usualInterval, notes } = trace;
  const assumed = trace.interval === undefined ? [`The trace has no step, so each row is taken as ${interval} s.`] : [];
  const step = Math.round(interval * 1000);
  const samples = rows.map(({ time, demand }, row) => ({ time: time ?? row * step, interval, demand }));
  return recordingOfSamples(samples, [...notes, ...assumed]);
}

// A node that is done with a message but has sent nothing has either dropped it or will answer from a timer. The replay
// waits this long, once, to learn which.
export const GRACE_MS = 1000;

interface NodeProgress {
  received: number;
  answered: number;
  finished: number;
  /** When the node last received, answered or finished a row. */
  since: number;
  dropsMessages: boolean;
}

/** A busy node has not said that it is done, so the grace period does not end the wait for it. */
type Wait = { node: string; since: number; isBusy: boolean };

/** Tracks which nodes of a flow still work on a replay's rows. Row numbers rise, and times are in milliseconds. */
export class Backlog {
  readonly #nodes = new Map<string, NodeProgress>();

  /** `sendsBeforeDone` is for a node that is known never to send after it is done. */
  received(node: string, row: number, now: number, sendsBeforeDone: boolean): void {
    const known = this.#nodes.get(node) ?? { answered: -1, finished: -1, dropsMessages: sendsBeforeDone };
    this.#nodes.set(node, { ...known, received: row, since: now });
  }

  answered(node: string, row: number, now: number): void {
    const progress = this.#nodes.get(node);
    if (!progress || row <= progress.answered) return;
    if (row <= progress.finished) progress.dropsMessages = false;
    Object.assign(progress, { answered: row, since: now });
  }

  finished(node: string, row: number, now: number): void {
    const progress = this.#nodes.get(node);
    if (progress && row > progress.finished) Object.assign(progress, { finished: row, since: now });
  }

  /** Returns the node that the next row must wait for, if there is one. */
  wait(now: number): Wait | undefined {
    for (const [node, progress] of this.#nodes) {
      const { received, answered, finished, since } = progress;
      if (answered >= received) continue;
      const isBusy = finished < received;
      if (!isBusy && now - since >= GRACE_MS) progress.dropsMessages = true;
      if (isBusy || !progress.dropsMessages) return { node, since, isBusy };
    }
    return undefined;
  }
}
