import { EdgetideError } from '../model/errors.ts';
import { readColumns } from './trace/columns.ts';
import { readDemands } from './trace/demand.ts';
import { readText } from './trace/file.ts';
import type { TraceOptions } from './trace/options.ts';
import { layOnSteps, MAX_TRACE_ROWS } from './trace/steps.ts';
import { readTable } from './trace/table.ts';
import { readTimes } from './trace/time.ts';

export type { TraceOptions };

export interface Trace {
  /** `time` is in Unix milliseconds. A null `demand` is a gap. */
  rows: { time?: number; demand: number | null }[];
  /** In seconds; known when the file has two times or more. */
  interval?: number;
  /** Gaps, skipped lines and the like, in words. */
  notes: string[];
}

export async function readTrace(path: string, options: TraceOptions = {}): Promise<Trace> {
  const table = readTable(path, await readText(path), MAX_TRACE_ROWS);
  const columns = readColumns(path, table.rows);
  const times = columns.time && readTimes(path, columns.time);
  const demands = readDemands(path, columns.demand, table.delimiter);
  if (demands.every((demand) => demand === null)) {
    throw new EdgetideError('invalid', `${path} holds no demand values.`, 'Give one number of requests on each line.');
  }
  if (times) return { ...layOnSteps(path, times, demands), notes: [] };
  const { interval } = options;
  return { rows: demands.map((demand) => ({ demand })), ...(interval && { interval }), notes: [] };
}
