export interface JsonFlag {
  json?: boolean;
}

/** A line of output. False, undefined and the empty string stand for a line that is left out. */
export type Line = string | false | undefined;

/** Prints `data` as one line of JSON if --json was given, and otherwise the lines. */
export function report({ json }: JsonFlag, data: unknown, ...lines: Line[]): void {
  console.log(json ? JSON.stringify(data) : printable(joinLines(lines)));
}

export function warn(text: string): void {
  console.error(printable(`Warning: ${text}`));
}

export function joinLines(lines: readonly Line[]): string {
  return lines.filter(Boolean).join('\n');
}

/** Replaces control characters. Reasons and logs quote what instances print, which must not steer the terminal. */
export function printable(text: string): string {
  // This is all but tab, newline and what prints. `\p{Cc}` would take a millisecond to compile.
  return text.replaceAll('\r\n', '\n').replace(/[^\t\n -~\xa0-\uffff]/g, '\uFFFD');
}

export function table(rows: string[][], indent = ''): string {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  const padded = rows.map((row) => row.map((cell, column) => cell.padEnd(widths[column] ?? 0)));
  return padded.map((cells) => indent + cells.join('  ').trimEnd()).join('\n');
}

/** A table under its heading, or the text `none` if there are no rows. */
export function listing(heading: string[], rows: string[][], none: string): string {
  return rows.length > 0 ? table([heading, ...rows]) : none;
}

/** The first 12 digits of a pinned image's digest, as Docker shows it. */
export function shortDigest(reference: string): string {
  return reference.slice(-64, -52);
}

export function indented(lines: readonly Line[]): string[] {
  return lines.flatMap((line) => (line ? `  ${line}` : []));
}

/** Unix milliseconds in ISO 8601, to the second. */
export function isoSeconds(time: number): string {
  return new Date(time).toISOString().replace(/\.\d+/, '');
}

const CLEAR_LINE = '\r\x1b[K';
const REDRAW_MS = { terminal: 100, pipe: 2000 };

export interface Output {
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
