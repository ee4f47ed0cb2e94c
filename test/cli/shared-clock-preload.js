// Puts a process on the clock of shared-clock.ts: its dates and timers follow the skips that the test writes to a file.
import { readFileSync, watch } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { dirname } from 'node:path';
import promisedTimers from 'node:timers/promises';

const real = { setTimeout, clearTimeout, now: Date.now, monotonic: performance.now.bind(performance) };
const readSkipped = () => Number(readFileSync(process.env.SHARED_CLOCK_FILE, 'utf8'));
const pending = new Set();
let skipped = readSkipped();

class Timer {
  #isReferenced = true;
  #timeout;
  #due;

  constructor(job, milliseconds, repeats) {
    Object.assign(this, { job, milliseconds: Number(milliseconds) || 0, repeats });
    this.refresh();
  }

  refresh() {
    this.#due = performance.now() + this.milliseconds;
    pending.add(this);
    return this.arm();
  }

  arm() {
    real.clearTimeout(this.#timeout);
    this.#timeout = real.setTimeout(() => this.#fire(), Math.max(0, Math.ceil(this.#due - performance.now())));
    return this.#isReferenced ? this : this.unref();
  }

  ref() {
    this.#isReferenced = true;
    this.#timeout.ref();
    return this;
  }

  unref() {
    this.#isReferenced = false;
    this.#timeout.unref();
    return this;
  }

  close() {
    pending.delete(this);
    real.clearTimeout(this.#timeout);
  }

  #fire() {
    if (this.repeats) this.refresh();
    else pending.delete(this);
    this.job();
  }
}

Date.now = () => real.now() + skipped;
performance.now = () => real.monotonic() + skipped;
globalThis.setTimeout = (job, milliseconds, ...args) => new Timer(() => job(...args), milliseconds, false);
globalThis.setInterval = (job, milliseconds, ...args) => new Timer(() => job(...args), milliseconds, true);
globalThis.clearTimeout = (timer) => (timer instanceof Timer ? timer.close() : real.clearTimeout(timer));
globalThis.clearInterval = globalThis.clearTimeout;

const realSleep = promisedTimers.setTimeout;
promisedTimers.setTimeout = (milliseconds, value, options) => {
  // The real sleep still sees to the signal, and to keeping the process alive.
  const skippedPast = Promise.withResolvers();
  const timer = new Timer(() => skippedPast.resolve(value), milliseconds, false).unref();
  return Promise.race([realSleep(milliseconds, value, options), skippedPast.promise]).finally(() => timer.close());
};
syncBuiltinESMExports();

watch(dirname(process.env.SHARED_CLOCK_FILE), { persistent: false }, () => {
  const before = skipped;
  skipped = readSkipped();
  if (skipped !== before) for (const timer of pending) timer.arm();
});
