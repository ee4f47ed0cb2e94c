import { DEFAULT_INTERVAL } from '../../../lib/model/interval.ts';
import { type DemandRun, endOf } from '../../../lib/model/resample.ts';
import { plural } from '../../../lib/model/units.ts';
import { isoTime } from '../../charts/format.ts';
import { createStampReader, KEPT_CHARACTERS, type LogFormat } from './log-times.ts';
import { type Cell, cellError, invalid, MAX_TRACE_ROWS, type TraceSource } from './source.ts';

/** Yields a batch of lines for each chunk. A very long line may be cut short. */
export async function* lineBatches(chunks: AsyncIterable<Buffer> | Buffer[]): AsyncGenerator<string[]> {
  const decoder = new TextDecoder();
  let [unfinished, endedInReturn] = ['', false];
  for await (const chunk of chunks) {
    const text = decoder.decode(chunk, { stream: true });
    const lines = (unfinished + (endedInReturn ? text.replace(/^\n/, '') : text)).split(/\r\n?|\n/);
    endedInReturn = text.endsWith('\r');
    // Rotation by truncating leaves a run of NUL before the first line.
    unfinished = (lines.pop() ?? '').replace(/^\0+/, '').slice(0, KEPT_CHARACTERS);
    yield lines;
  }
  yield [unfinished];
}

/** If 5 requests are expected, the chance that none comes is under 1%. */
const MIN_MISSING_REQUESTS = 5;
const SUSPECT_SECONDS = 300;

/**
 * A log does not say when it was opened or cut. An end interval is taken as partial if the traffic beside it would
 * have put several lines into its silent part, so a log that was rotated on the hour keeps both ends.
 */
function trimPartialEnds({ path, notes }: TraceSource, run: DemandRun, first: number, last: number): DemandRun {
  const { start, interval, demand } = run;
  const step = interval * 1000;
  const isPartial = (silentMs: number, beside: number | null | undefined): boolean =>
    ((beside ?? demand[0] ?? 0) * silentMs) / step >= MIN_MISSING_REQUESTS;
  // A log's times are cut to the second.
  const head = isPartial(first - start - (first % 1000), demand[1]);
  const tail = isPartial(endOf(run) - last - 1000, demand.at(-2));
  const whole = demand.slice(head ? 1 : 0, tail ? -1 : undefined);
  if (whole.length === 0) {
    const problem = `${path} runs from ${isoTime(first)} to ${isoTime(last)}, and covers no whole interval of ${interval} s.`;
    throw invalid(problem, 'Use a shorter --interval, or a longer log.');
  }
  if (head) notes.push(`The first interval is left out, since the log starts within it, at ${isoTime(first)}.`);
  if (tail) notes.push(`The last interval is left out, since the log ends within it, at ${isoTime(last)}.`);
  return { start: head ? start + step : start, interval, demand: whole };
}

/** An interval with no lines had no requests, unless the server was down or a file is missing. Only the user knows. */
function markSilences({ options, notes }: TraceSource, run: DemandRun): DemandRun {
  const { start, interval } = run;
  const demand = [...run.demand];
  let [zeros, longest] = [0, { from: 0, rows: 0 }];
  for (let from = demand.indexOf(0); from >= 0; ) {
    let to = from;
    while (demand[to] === 0) to++;
    const rows = to - from;
    if (rows * interval > (options.maxSilence ?? Infinity)) demand.fill(null, from, to);
    else zeros += rows;
    if (rows > longest.rows) longest = { from, rows };
    from = demand.indexOf(0, to);
  }
  if (zeros > 0) notes.push(`No lines, and so zero demand: ${plural(zeros, 'interval')}.`);
  if (options.maxSilence === undefined && longest.rows * interval >= SUSPECT_SECONDS) {
    notes.push(
      `The log is silent for ${longest.rows * interval} s from ${isoTime(start + longest.from * interval * 1000)}. ` +
        'If that is an outage or a missing file, make it a gap with --max-silence SECONDS.',
    );
  }
  return { start, interval, demand };
}

/** Counts an access log's lines, in any order. Memory grows with the intervals, not with the lines. */
export async function readLog(
  source: TraceSource,
  format: LogFormat,
  chunks: AsyncIterable<Buffer> | Buffer[],
): Promise<DemandRun> {
  const { path, options, notes } = source;
  const interval = options.interval ?? options.logInterval ?? DEFAULT_INTERVAL;
  if (!Number.isInteger(interval)) {
    const problem = `${path} is a log, which cannot be counted in intervals of ${interval} s.`;
    throw invalid(problem, 'Give --interval in whole seconds.');
  }
  const step = interval * 1000;
  const timeOf = createStampReader(source, format);
  const counts = new Map<number, number>();
  let [line, requests, skipped, first, last] = [0, 0, 0, Infinity, -Infinity];
  let firstSkipped: Cell | undefined;

  for await (const lines of lineBatches(chunks)) {
    for (const text of lines) {
      line++;
      const time = timeOf(text);
      if (time === undefined) {
        if (text.trim() === '' || (format.hasHeader && text.startsWith('#'))) continue;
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
  if (requests === 0) throw invalid(`${path} is a log with no request in it.`, 'Use a longer log.');
  notes.push(`Counted ${plural(requests, 'log line')} in intervals of ${interval} s.`);
  if (firstSkipped)
    notes.push(`Skipped ${plural(skipped, 'line')} with no readable time, from line ${firstSkipped.line}.`);

  const firstIndex = Math.floor(first / step);
  const length = Math.floor(last / step) - firstIndex + 1;
  const demand = Array.from({ length }, (_, row) => counts.get(firstIndex + row) ?? 0);
  return markSilences(source, trimPartialEnds(source, { start: firstIndex * step, interval, demand }, first, last));
}
