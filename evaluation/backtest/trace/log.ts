import { EdgetideError } from '../../../lib/model/errors.ts';
import { DEFAULT_INTERVAL } from '../../../lib/model/interval.ts';
import type { DemandRun } from '../../../lib/model/resample.ts';
import { plural } from '../../../lib/model/units.ts';
import { type Cell, cellError } from './cell.ts';
import { createStampReader, lineBatches } from './log-lines.ts';
import { markSilences, trimPartialEnds } from './log-silence.ts';
import { MAX_TRACE_ROWS, type Source } from './source.ts';

/** Counts an access log's lines, in any order. Memory grows with the intervals, not with the lines. */
export async function readLog(source: Source, chunks: AsyncIterable<Buffer> | Buffer[]): Promise<DemandRun> {
  const { path, options, notes } = source;
  const interval = options.interval ?? options.logInterval ?? DEFAULT_INTERVAL;
  if (!Number.isInteger(interval)) {
    const problem = `${path} is a log, which cannot be counted in intervals of ${interval} s.`;
    throw new EdgetideError('invalid', problem, 'Give --interval in whole seconds.');
  }
  const step = interval * 1000;
  const timeOf = createStampReader();
  const counts = new Map<number, number>();
  let [line, requests, skipped, first, last] = [0, 0, 0, Infinity, -Infinity];
  let firstSkipped: Cell | undefined;

  for await (const lines of lineBatches(chunks)) {
    for (const text of lines) {
      line++;
      const time = timeOf(text);
      if (time === undefined) {
        if (text.trim() === '') continue;
        skipped++;
        firstSkipped ??= { line, text };
        continue;
      }
      requests++;
      first = Math.min(first, time);
      last = Math.max(last, time);
      if (Math.floor(last / step) - Math.floor(first / step) >= MAX_TRACE_ROWS) {
        const fault = `takes the log past the limit of ${MAX_TRACE_ROWS} intervals`;
        throw cellError(path, { line, text }, fault, 'Use a longer --interval, or remove lines with a wrong date.');
      }
      const index = Math.floor(time / step);
      counts.set(index, (counts.get(index) ?? 0) + 1);
    }
  }
  if (firstSkipped && skipped > requests) {
    const fault = `has no time like [01/Mar/2025:14:30:00 +0000], nor do ${skipped} of ${skipped + requests} lines`;
    throw cellError(path, firstSkipped, fault, 'Use a log in the common or combined format, with nothing else in it.');
  }
  notes.push(`Counted ${plural(requests, 'log line')} in intervals of ${interval} s.`);
  if (firstSkipped)
    notes.push(`Skipped ${plural(skipped, 'line')} with no readable time, from line ${firstSkipped.line}.`);

  const firstIndex = Math.floor(first / step);
  const demand = Array.from(
    { length: Math.floor(last / step) - firstIndex + 1 },
    (_, row) => counts.get(firstIndex + row) ?? 0,
  );
  return markSilences(source, trimPartialEnds(source, { start: firstIndex * step, interval, demand }, first, last));
}
