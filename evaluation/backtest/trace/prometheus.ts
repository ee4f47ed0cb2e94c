import { z } from 'zod';
import { messageOf } from '../../../lib/model/errors.ts';
import { isoTime } from '../../charts/format.ts';
import { chooseSeries, type TraceSeries } from './series.ts';
import { cellError, invalid, type TimeCell, type TraceSource } from './source.ts';

const REMEDY = 'Save the whole reply of /api/v1/query_range, asked with query, start, end and step.';
const LAST_SECOND = 5e9;

const matrixSchema = z.array(
  z.object({
    metric: z.record(z.string(), z.string()).nullish(),
    values: z.array(z.tuple([z.coerce.number().min(0).max(LAST_SECOND), z.union([z.string(), z.number(), z.null()])])),
  }),
);

/** What `aws cloudwatch get-metric-statistics` prints for the statistic Sum. */
const cloudWatchSchema = z.object({
  Label: z.string(),
  Datapoints: z.array(z.object({ Timestamp: z.iso.datetime({ offset: true }), Sum: z.number() })),
});

function matrixOfCloudWatch(path: string, reply: unknown): z.output<typeof matrixSchema> {
  const { data } = cloudWatchSchema.safeParse(reply);
  if (!data) throw invalid(`${path} is from CloudWatch, but lacks times or sums.`, 'Ask for the statistic Sum.');
  const values = data.Datapoints.map(({ Timestamp, Sum }): [number, number] => [Date.parse(Timestamp) / 1000, Sum]);
  return [{ metric: { __name__: data.Label }, values }];
}

/** The API's reply, or the part of it that `jq .data` or `promtool query range -o json` prints. */
interface QueryReply {
  status?: unknown;
  error?: unknown;
  data?: QueryReply;
  resultType?: unknown;
  result?: unknown;
  warnings?: unknown;
  Datapoints?: unknown;
}

export function looksLikeJson(text: string): boolean {
  return /^\s*(\{\s*"|\[\s*[[{\]])/.test(text) || text.slice(0, 1000).includes('"resultType"');
}

/** Returns the chosen series of a range query's reply. */
export function readPrometheus(source: TraceSource, text: string): TraceSeries[] {
  const { path } = source;
  const all = matrixOf(source, text).map(({ metric, values }) => ({ name: nameOf(metric ?? {}), samples: values }));
  if (all.length === 0) throw invalid(`${path} holds no series.`, 'Check the query’s labels, start and end.');
  return chooseSeries(source, path, all).map(({ name, samples }) => {
    const times = samples.map(([seconds], index): TimeCell => {
      const place = `sample ${index + 1} of ${name}`;
      return { line: 1, place, text: String(seconds), time: Math.round(seconds * 1000) };
    });
    const values = times.map((cell, index) => readValue(path, { ...cell, text: String(samples[index]?.[1]) }));
    return { name, times, values };
  });
}

function matrixOf({ path, notes }: TraceSource, text: string): z.output<typeof matrixSchema> {
  let reply: QueryReply;
  try {
    reply = JSON.parse(text);
  } catch (error) {
    const remedy = `${REMEDY} A log must be in the common or combined format.`;
    throw invalid(`${path} is not one whole JSON document: ${messageOf(error)}.`, remedy);
  }
  if (reply.Datapoints) return matrixOfCloudWatch(path, reply);
  if (reply.status === 'error') {
    const problem = `${path} holds an error from Prometheus: ${JSON.stringify(reply.error)}.`;
    throw invalid(problem, 'Correct the query and ask again.');
  }
  if (Array.isArray(reply.warnings))
    notes.push(...reply.warnings.map((warning) => `Prometheus warned: ${JSON.stringify(warning)}`));
  const { resultType = 'matrix', result = reply } = reply.data ?? reply;
  if (resultType === 'vector' || resultType === 'scalar') {
    throw invalid(`${path} holds a ${resultType}, the values of a single moment.`, REMEDY);
  }
  const { data, error } = matrixSchema.safeParse(result);
  if (data) return data;
  const at = ['result', ...(error.issues[0]?.path ?? [])].join('.');
  throw invalid(`${path} is JSON, but ${at} is not as in a Prometheus range-query reply.`, REMEDY);
}

function nameOf({ __name__: metric = '', ...labels }: Record<string, string>): string {
  const pairs = Object.entries(labels).map(([label, value]) => `${label}=${JSON.stringify(value)}`);
  return `${metric}{${pairs.join(',')}}`;
}

function readValue(path: string, cell: TimeCell): number | null {
  // A division by zero in the query gives NaN or Inf, which is a gap.
  if (/^(NaN|[-+]?Inf|null|)$/.test(cell.text)) return null;
  const value = /^[-+]?[\d.]+(e[-+]?\d+)?$/i.test(cell.text) ? Number(cell.text) : Number.NaN;
  if (value >= 0 && value <= Number.MAX_SAFE_INTEGER) return value + 0;
  const fault = `at ${isoTime(cell.time)} is not a demand, which is a number from 0 to ${Number.MAX_SAFE_INTEGER}`;
  throw cellError(path, cell, fault, 'Query a request counter, or its rate() or increase().');
}
