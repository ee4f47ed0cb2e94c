/** Prints `data` as one line of JSON, or else `text`. */
export function report({ json }: { json?: boolean }, data: unknown, text: string): void {
  console.log(json ? JSON.stringify(data) : printable(text));
}

/** Reasons and logs quote what instances print, which must not be able to steer the terminal. */
export function printable(text: string): string {
  return text.replace(/\r\n/g, '\n').replace(/[^\P{Cc}\n\t]/gu, '\uFFFD');
}

export function table(rows: string[][], indent = ''): string {
  const width = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  const widths = rows[0]?.map((_, column) => width(column)) ?? [];
  return rows
    .map(
      (row) =>
        indent +
        row
          .map((cell, i) => cell.padEnd(widths[i] ?? 0))
          .join('  ')
          .trimEnd(),
    )
    .join('\n');
}
