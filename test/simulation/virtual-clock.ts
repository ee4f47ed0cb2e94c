import { setImmediate as promisesSettled } from 'node:timers/promises';
import type { Cancel, Clock } from '../../lib/support/clock.ts';

const START = Date.UTC(2026, 0, 5, 12);
const MOST_AT_ONE_MOMENT = 10_000;

interface Timer {
  at: number;
  job: (() => void) | undefined;
}

/** Time that moves only in `run`, from one timer to the next. Timers of one moment fire in the order they were set. */
export class VirtualClock implements Clock {
  #elapsed = 0;
  /** The next to fire is the last. */
  readonly #timers: Timer[] = [];

  now(): number {
    return START + Math.floor(this.#elapsed);
  }

  monotonic(): number {
    return this.#elapsed;
  }

  after(milliseconds: number, job: () => void): Cancel {
    // Node waits at least a millisecond too, so a timer that sets itself again cannot stop time.
    return this.#set(Math.max(Math.ceil(milliseconds), 1), job);
  }

  every(milliseconds: number, job: () => void): Cancel {
    const tick = (): void => {
      cancel = this.after(milliseconds, tick);
      job();
    };
    let cancel = this.after(milliseconds, tick);
    return () => cancel();
  }

  soon(job: () => void): Cancel {
    return this.#set(0, job);
  }

  /** Lets the time pass, and every promise settle after each timer. It returns early once `isDone` says so. */
  async run(milliseconds: number, isDone?: () => unknown): Promise<void> {
    const end = this.#elapsed + milliseconds;
    let atOneMoment = 0;
    await promisesSettled();
    while (!isDone?.()) {
      const timer = this.#timers.at(-1);
      if (!timer || timer.at > end) {
        this.#elapsed = end;
        return;
      }
      this.#timers.pop();
      if (!timer.job) continue;
      atOneMoment = timer.at === this.#elapsed ? atOneMoment + 1 : 0;
      if (atOneMoment > MOST_AT_ONE_MOMENT) throw new Error('Time stands still: each turn asks for another.');
      this.#elapsed = timer.at;
      timer.job();
      await promisesSettled();
    }
  }

  #set(milliseconds: number, job: () => void): Cancel {
    const timer: Timer = { at: this.#elapsed + milliseconds, job };
    this.#timers.splice(this.#timers.findLastIndex(({ at }) => at > timer.at) + 1, 0, timer);
    return () => {
      timer.job = undefined;
    };
  }
}
