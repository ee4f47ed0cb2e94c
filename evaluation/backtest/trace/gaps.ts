import type { Counts } from './combine.ts';
import { timeText } from './source.ts';

/** Undefined if there are none. */
export function describeGaps({ start, interval, demand }: Counts): string | undefined {
  let [gaps, stretch, longest, longestEnd] = [0, 0, 0, 0];
  for (const [row, value] of demand.entries()) {
    stretch = value === null ? stretch + 1 : 0;
    if (value === null) gaps++;
    if (stretch > longest) [longest, longestEnd] = [stretch, row];
  }
  if (gaps === 0) return undefined;
  const row = longestEnd - longest + 1;
  const from = start === undefined ? `row ${row + 1}` : timeText(start + row * Math.round((interval ?? 0) * 1000));
  return `Gaps: ${gaps} of ${demand.length} intervals have no data. The longest run is ${longest}, from ${from}.`;
}
