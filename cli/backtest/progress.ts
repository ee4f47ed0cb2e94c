interface Output {
  isTTY?: boolean;
  write(text: string): unknown;
}

const CLEAR_LINE = '\r\x1b[K';
const EVERY_MS = { terminal: 100, pipe: 2000 };

/** A terminal sees one line fill; a pipe gets a line every few seconds. */
export function progressLine(
  output: Output,
  clock: () => number = () => performance.now(),
): { show(policy: string, done: number): void; clear(): void } {
  let shownAt = clock();
  return {
    show(policy, done): void {
      if (clock() - shownAt < EVERY_MS[output.isTTY ? 'terminal' : 'pipe']) return;
      shownAt = clock();
      const text = `Replaying: ${Math.floor(done * 100)}%, at ${policy}`;
      output.write(output.isTTY ? CLEAR_LINE + text : `${text}\n`);
    },
    clear(): void {
      if (output.isTTY) output.write(CLEAR_LINE);
    },
  };
}
