import { plural } from '../../../lib/model/units.ts';
import { createStampReader, KEPT_CHARACTERS, type LogFormat } from './log-times.ts';
import { type Cell, cellError, invalid, type TraceSource } from './source.ts';
import { type CountedRequests, RequestTally } from './tally.ts';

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

/** Counts an access log's lines, in any order. */
export async function readLog(
  source: TraceSource,
  format: LogFormat,
  chunks: AsyncIterable<Buffer> | Buffer[],
): Promise<CountedRequests> {
  const { path, notes } = source;
  const tally = new RequestTally(source);
  const { interval } = tally;
  if (!Number.isInteger(interval)) {
    const problem = `${path} is a log, which cannot be counted in intervals of ${interval} s.`;
    throw invalid(problem, 'Give --interval in whole seconds.');
  }
  const timeOf = createStampReader(source, format);
  let [line, skipped] = [0, 0];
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
      tally.add(time, line, text);
    }
  }
  const requests = tally.total;
  if (firstSkipped && skipped > requests) {
    const fault = `has no time like [01/Mar/2025:14:30:00 +0000], nor do ${skipped} of ${skipped + requests} lines`;
    throw cellError(path, firstSkipped, fault, 'Use a log in the common or combined format, with nothing else in it.');
  }
  if (requests === 0) throw invalid(`${path} is a log with no request in it.`, 'Use a longer log.');
  notes.push(`Counted ${plural(requests, 'log line')} in intervals of ${interval} s.`);
  if (firstSkipped)
    notes.push(`Skipped ${plural(skipped, 'line')} with no readable time, from line ${firstSkipped.line}.`);
  return tally.finish();
}
