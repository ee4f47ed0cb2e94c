import { parseInterval } from '../../lib/model/interval.ts';
import { parseTimeZone } from '../../lib/model/time-zone.ts';
import type { TraceOptions } from '../../lib/model/trace-options.ts';
import { combine, describeGaps, type TraceCounts } from './trace/counts.ts';
import { readCsv } from './trace/csv.ts';
import { openFile, readText } from './trace/file.ts';
import { readLog } from './trace/log.ts';
import { logFormatOf } from './trace/log-times.ts';
import { looksLikeJson, readPrometheus } from './trace/prometheus.ts';
import { invalid, type ReadOptions, type TraceSource } from './trace/source.ts';
import type { TraceRequests } from './trace/tally.ts';

export type { ReadOptions };

export interface Trace {
  /** One for each interval, oldest first. `time` is in Unix milliseconds. A null `demand` is a gap. */
  rows: { time?: number; demand: number | null }[];
  /** In seconds. It is known if the file has two times or more, or if the options give it. */
  interval?: number;
  /** Gaps, skipped lines and the like, in words. */
  notes: string[];
  /** Present if the file has single requests, and the options say to keep them. */
  requests?: TraceRequests;
}

/** Reads a trace, and detects its format from the content. With `content`, `path` only names it in messages. */
export async function readTrace(path: string, options: ReadOptions = {}, content?: Buffer): Promise<Trace> {
  const source: TraceSource = { path, options: checked(options), notes: [] };
  const counts = await readCounts(source, content);
  const { start, interval, demand, requests } = counts;
  if (demand.every((value) => value === null)) {
    const remedy = 'Give a table with a column of request counts, a Prometheus range-query reply or an access log.';
    throw invalid(`${path} holds no demand values.`, remedy);
  }
  const step = Math.round((interval ?? 0) * 1000);
  const rows = demand.map((value, row) =>
    start === undefined ? { demand: value } : { time: start + row * step, demand: value },
  );
  const gaps = describeGaps(counts);
  // Each of several series may have given the same note.
  const notes = [...new Set(source.notes), ...(gaps ? [gaps] : [])];
  return { rows, notes, ...(interval !== undefined && { interval }), ...(requests && { requests }) };
}

async function readCounts(source: TraceSource, content: Buffer | undefined): Promise<TraceCounts> {
  const file = await openFile(source.path, content);
  const plainLog = logFormatOf(file.head.toString());
  const text = plainLog ? '' : await readText(source.path, file);
  // A log that PowerShell has copied is in UTF-16, and shows only once it is decoded.
  const format = plainLog ?? logFormatOf(text.slice(0, file.head.length));
  if (format) {
    warnOfUnused(source, ['series', 'values', 'dateOrder', 'decimal']);
    return readLog(source, format, plainLog ? file.chunks : [Buffer.from(text)]);
  }
  const isQuery = looksLikeJson(text);
  const read = isQuery ? readPrometheus(source, text) : readCsv(source, text);
  warnOfUnused(source, Array.isArray(read) ? ['maxSilence'] : ['series']);
  return Array.isArray(read) ? combine(source, read, isQuery) : read;
}

function checked(options: ReadOptions): ReadOptions {
  const { interval, timeZone } = options;
  return {
    ...options,
    interval: interval === undefined ? undefined : parseInterval(interval),
    timeZone: timeZone === undefined ? undefined : parseTimeZone(timeZone),
  };
}

function warnOfUnused({ options, notes }: TraceSource, names: (keyof TraceOptions)[]): void {
  for (const name of names) {
    const flag = name.replace(/[A-Z]/, (capital) => `-${capital.toLowerCase()}`);
    if (options[name] !== undefined) notes.push(`--${flag} has no effect on this kind of file.`);
  }
}
