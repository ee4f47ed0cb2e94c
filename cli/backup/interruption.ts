import { EdgetideError } from '../../lib/model/errors.ts';
import { stopRequested } from '../support/stop-signal.ts';

/** Runs `work` so that Ctrl-C lets it clear its copies of the secrets away. */
export async function interruptible<Result>(work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const interruption = new AbortController();
  void stopRequested().then(() => interruption.abort());
  try {
    return await work(interruption.signal);
  } catch (error) {
    if (!interruption.signal.aborted) throw error;
    throw new EdgetideError('unavailable', 'It was interrupted, and has changed nothing.', 'Run it again.');
  }
}
