import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { scratchDir } from '../support/scratch.ts';

/** A clock for the commands that are started with `env`, and for their agents. It runs, and can also be put forward. */
export function sharedClock() {
  const file = join(scratchDir(), 'skipped-ms');
  let skipped = 0;
  const skip = (milliseconds) => {
    skipped += Math.max(0, Math.ceil(milliseconds));
    writeFileSync(`${file}.new`, String(skipped));
    renameSync(`${file}.new`, file);
  };
  skip(0);
  const now = () => Date.now() + skipped;
  const preload = `--import=${import.meta.resolve('./shared-clock-preload.js')}`;
  return {
    env: { ...process.env, NODE_OPTIONS: preload, SHARED_CLOCK_FILE: file },
    now,
    skip,
    skipTo: (time) => skip(time - now()),
  };
}
