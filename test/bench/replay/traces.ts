import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import {
  poissonWorkload,
  recordedWorkload,
  type Workload,
  workToKeep,
} from '../../../evaluation/backtest/requests/workload.ts';
import { readTrace, type Trace } from '../../../evaluation/backtest/trace.ts';

const BUSY = 12;
const WARM_UP_REQUESTS = 2000;
const GENERATED_TOKENS = /(generat|output|completion|reply|response).*token|token.*(generat|out)/i;

export interface Case {
  name: string;
  workload: Workload;
  scoredFrom: number;
  /** The rows before the workload, which only the predictor sees. */
  history: Trace['rows'];
  /** Whether the requests are the trace's own. */
  isRecorded: boolean;
}

/** Returns the tables in the folder that TRACES names, and in the folders within it. */
export function traceFiles(folder = process.env.TRACES): { name: string; path: string }[] {
  const remedy = 'Set TRACES to a folder of CSV files, each with counts at a regular step or a row for each request.';
  if (!folder) throw new Error(`No traces are given. ${remedy}`);
  const paths = readdirSync(folder, { recursive: true, encoding: 'utf8' }).filter((path) =>
    /\.[ct]sv(\.gz)?$/i.test(path),
  );
  if (paths.length === 0) throw new Error(`${folder} has no CSV file. ${remedy}`);
  return paths.sort().map((name) => ({ name, path: join(folder, name) }));
}

export async function caseOf(name: string, path: string): Promise<Case> {
  const plain = await readTrace(path, { keep: {} });
  const column = plain.requests?.headings.find((heading) => GENERATED_TOKENS.test(heading));
  const trace = column ? await readTrace(path, { keep: { column } }) : plain;
  if (!trace.requests) return { name, ...lastDayOf(name, trace), isRecorded: false };
  const workload = recordedWorkload(trace, trace.requests, { busy: BUSY });
  const first = workload.times[0] ?? 0;
  return { name, workload, scoredFrom: first + (workload.until - first) / 4, history: [], isRecorded: true };
}

/** The last day, after whole rows that hold enough requests for a policy to have settled. */
function lastDayOf(name: string, trace: Trace): Pick<Case, 'workload' | 'scoredFrom' | 'history'> {
  const { rows, interval } = trace;
  if (interval === undefined) throw new Error(`${name} has no times, so its last day is unknown.`);
  const day = Math.max(rows.length - Math.round(86_400 / interval), 0);
  let from = day;
  for (let requests = 0; requests < WARM_UP_REQUESTS && from > 0; ) requests += rows[--from]?.demand ?? 0;
  const demands = Float64Array.from(rows.slice(day), ({ demand }) => demand ?? 0);
  if (!demands.some(Boolean)) throw new Error(`${name} has no request on its last day.`);
  const seconds = workToKeep(BUSY, demands, interval * 1000) / 1000;
  const workload = poissonWorkload({ ...trace, rows: rows.slice(from) }, { seconds });
  return { workload, scoredFrom: (day - from) * interval * 1000, history: rows.slice(0, from) };
}
