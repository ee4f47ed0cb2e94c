import type uPlot from 'uplot';
import { indexAfter, spanAfter } from './keys.ts';
import type { Span } from './span.ts';

/** A closer zoom would leave no line to read. */
const LEAST_POINTS = 4;

/** Returns the first and last index of the points in view. */
function inView({ data: [times], scales: { x } }: uPlot): [first: number, last: number] {
  const isShown = (time: number): boolean => time >= (x?.min ?? 0) && time <= (x?.max ?? 0);
  const all = Array.from(times);
  return [Math.max(all.findIndex(isShown), 0), Math.max(all.findLastIndex(isShown), 0)];
}

/** Puts the cursor, and so the legend, at a time. Without one the legend gives the newest values. */
export function pointAt(chart: uPlot, time: number | undefined): void {
  const left = time === undefined ? -10 : Math.max(chart.valToPos(time, 'x'), 0);
  chart.setCursor({ left, top: time === undefined ? -10 : 0 });
}

/** Returns what a key asks of a chart: a time to read, or a span to show. `latest` is as late as a span may end. */
export function askedOf(chart: uPlot, event: KeyboardEvent, latest: number): { time?: number; span?: Span } {
  const [times] = chart.data;
  const [first, last] = inView(chart);
  const at = chart.cursor.idx ?? undefined;
  const next = indexAfter(event, (at ?? last) - first, last - first + 1);
  if (next !== undefined) return { time: times[first + next] };
  const shown = { from: chart.scales.x?.min ?? 0, to: chart.scales.x?.max ?? 0 };
  const span = spanAfter(event, shown, times[at ?? last] ?? shown.to, latest);
  const isTooClose = span && last - first < LEAST_POINTS && span.to - span.from < 0.9 * (shown.to - shown.from);
  return isTooClose ? {} : { span };
}

/** Returns what the legend reads, as one line for a screen reader. */
export function readingOf({ root }: uPlot): string {
  const rows = [...root.querySelectorAll('.u-legend .u-series')];
  return rows.map((row) => [...row.children].map(({ textContent }) => textContent).join(' ')).join(', ');
}
