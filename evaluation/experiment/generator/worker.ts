import { parentPort } from 'node:worker_threads';
import { playShare } from './play-share.ts';
import type { Order, Outcome, Report, Request, Share } from './protocol.ts';

/** Copying a long play's results all at once would hold up the plays that overlap it. */
const REQUESTS_PER_REPORT = 200;

const playing = new Map<number, AbortController>();

parentPort?.on('message', ({ play, share }: Order) => {
  if (share) void run(play, share);
  else playing.get(play)?.abort();
});

async function run(play: number, share: Share): Promise<void> {
  let unsent: Outcome = { requests: [], crowded: 0 };
  const report = (isLast: boolean): void => {
    parentPort?.postMessage({ play, isLast, ...unsent } satisfies Report);
    unsent = { requests: [], crowded: 0 };
  };
  const onRequest = (request: Request, isCrowded: boolean): void => {
    if (isCrowded) unsent.crowded++;
    if (unsent.requests.push(request) === REQUESTS_PER_REPORT) report(false);
  };
  const stop = new AbortController();
  playing.set(play, stop);
  await playShare(share, onRequest, stop.signal);
  playing.delete(play);
  report(true);
}
