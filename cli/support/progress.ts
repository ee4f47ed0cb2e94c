const CLEAR_LINE = '\r\x1b[K';
const REDRAW_MS = { terminal: 100, pipe: 2000 };

interface Output {
  isTTY?: boolean;
  write(text: string): unknown;
}

/** Shows the progress of a long job. A terminal has one line redrawn, and a pipe gets a line every few seconds. */
export class ProgressLine {
  readonly #output: Output;
  #shownAt: number;
  #isUnfinished = false;

  constructor(output: Output = process.stderr, now: number = performance.now()) {
    this.#output = output;
    this.#shownAt = now;
  }

  /** Shows the text, unless the last one is too recent. */
  update(text: string, now: number = performance.now()): void {
    if (now - this.#shownAt < REDRAW_MS[this.#output.isTTY ? 'terminal' : 'pipe']) return;
    this.#write(text, Boolean(this.#output.isTTY));
    this.#shownAt = now;
  }

  /** Prints a line that stays. */
  finish(text: string): void {
    this.#write(text, false);
  }

  /** Erases an unfinished line, so that the next output starts on a clean one. */
  clear(): void {
    if (this.#isUnfinished) this.#output.write(CLEAR_LINE);
    this.#isUnfinished = false;
  }

  #write(text: string, isUnfinished: boolean): void {
    this.clear();
    this.#output.write(isUnfinished ? text : `${text}\n`);
    this.#isUnfinished = isUnfinished;
  }
}
