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
  return text.replace(/\r\n/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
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
