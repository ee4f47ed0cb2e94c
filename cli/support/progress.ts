import type { PushProgress } from '../../repository/push.ts';
import { formatSize } from '../../repository/size.ts';

interface Output {
  isTTY?: boolean;
  write(text: string): unknown;
}

const CLEAR_LINE = '\r\x1b[K';
const REDRAW_MS = 100;
const LOG_MS = 5000;

/** One line per file. A terminal sees it fill; a pipe gets plain lines, and one every few seconds meanwhile. */
export class ProgressLines {
  readonly #output: Output;
  #shownAt: number;
  #open = false;

  constructor(output: Output, now: number = performance.now()) {
    this.#output = output;
    this.#shownAt = now;
  }

  show({ part, stage, done, size }: PushProgress, now: number = performance.now()): void {
    const { isTTY } = this.#output;
    const ended = stage === 'sent' || stage === 'present';
    if (!ended && now - this.#shownAt < (isTTY ? REDRAW_MS : LOG_MS)) return;
    const running = `${stage} ${Math.floor((100 * done) / size)}%`;
    const state = ended ? { sent: 'sent', present: 'already there' }[stage] : running;
    this.clear();
    this.#open = Boolean(isTTY) && !ended;
    this.#output.write(`${part.padEnd(6)} ${formatSize(size).padStart(8)}  ${state}${this.#open ? '' : '\n'}`);
    this.#shownAt = now;
  }

  /** Takes back an unfinished line, so that an error starts on a clean one. */
  clear(): void {
    if (this.#open) this.#output.write(CLEAR_LINE);
    this.#open = false;
  }
}
