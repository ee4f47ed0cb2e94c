import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf } from '../../../lib/model/errors.ts';
import { requestText } from '../../../lib/support/http-request.ts';

const LIMIT_MS = 300_000;

export interface Play {
  /** Each is sent every request. */
  urls: string[];
  /** The requests' Host. */
  name: string;
  /** The trace's start, in Unix milliseconds. */
  at: number;
  /** For each request, the milliseconds from then until it is due, and those of its work. */
  times: number[];
  work: number[];
}

export interface Visit {
  /** From when it was due until its work began. A request that failed counts as having waited until the time limit. */
  waitMs: number;
  /** How much later than was due the player sent it. */
  lagMs: number;
  failure?: string;
}

async function visit(url: string, host: string, due: number, workMs: number): Promise<Visit> {
  const lagMs = Date.now() - due;
  try {
    const options = { headers: { host }, signal: AbortSignal.timeout(LIMIT_MS) };
    const { status, text } = await requestText(new URL(`/work/${workMs.toFixed(1)}`, url), options);
    if (status !== 200 || !(Number(text) > 0)) throw new Error(`It answered ${status}: ${text.slice(0, 80)}`);
    return { waitMs: Math.max(Number(text) - due, 0), lagMs };
  } catch (error) {
    return { waitMs: LIMIT_MS, lagMs, failure: messageOf(error) };
  }
}

/** Plays open-loop: each request goes when it is due, on a new connection. Resolves to the visits of each URL. */
export async function play({ urls, name, at, times, work }: Play): Promise<Visit[][]> {
  const lanes = urls.map((url) => ({ url, visits: [] as Promise<Visit>[] }));
  for (const [index, time] of times.entries()) {
    const early = at + time - Date.now();
    if (early > 0) await sleep(early);
    for (const { url, visits } of index % 2 ? lanes.toReversed() : lanes) {
      visits.push(visit(url, name, at + time, Number(work[index])));
    }
  }
  return Promise.all(lanes.map(({ visits }) => Promise.all(visits)));
}
