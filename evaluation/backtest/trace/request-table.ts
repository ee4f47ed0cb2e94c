import { mean, median } from 'simple-statistics';
import { plural } from '../../../lib/model/units.ts';
import { type Column, isNumeric, normalizeHeading } from './columns.ts';
import { readDemands } from './numbers.ts';
import { matching } from './series.ts';
import { invalid, type TimeCell, type TraceSource } from './source.ts';
import { type CountedRequests, RequestTally } from './tally.ts';

// These match normalised headings. A request has a target, a status and other details, none of which is demand.
const TARGET = /^(http|request|cs)?(path|url|uri(stem)?|method|endpoint|route)$|^request$/;
const STATUS = /^(http|response|sc)?(status|code|statuscode)$/;
const DETAIL =
  /^(request|trace|user|client|session)?id$|^(client|remote|source|c)?(ip|addr|address)$|(useragent|referr?er)$|duration|latency|elapsed|(response|request|service)time|timetaken/;
/** One request has a size, but so has all of an interval's traffic. */
const SIZE = /bytes|size|length|tokens/;
const TOTAL = /^(n|num.*|sum)$|total$|(?<!ac)count(?![ry])|requests|hits/;
const TARGET_CELL = /^(\/|https?:\/\/|(GET|HEAD|POST|PUT|PATCH|DELETE)\b)/;

const names = (pattern: RegExp, { name }: Column): boolean => pattern.test(normalizeHeading(name));
const isTotal = (column: Column): boolean => names(TOTAL, column) && !names(SIZE, column);
const isDetail = (column: Column): boolean => !isTotal(column) && (names(STATUS, column) || names(DETAIL, column));

function isTarget(column: Column): boolean {
  const first = column.cells[0]?.text ?? '';
  return TARGET_CELL.test(first) || (names(TARGET, column) && !isNumeric(column));
}

/** Measurements keep a step, though they may waver or skip some. Requests come when they will. */
function isScattered(cells: TimeCell[]): boolean {
  const times = cells.map(({ time }) => time).sort((a, b) => a - b);
  const distances = times.slice(1).map((time, index) => time - (times[index] ?? 0));
  if (distances.every((distance) => distance % 5000 === 0)) return false;
  const usual = median(distances);
  return 3 * distances.filter((distance) => Math.abs(distance - usual) < usual / 5).length < 2 * distances.length;
}

/**
 * Tells what the rows are, in a table that names no column as demand. `others` are its columns but the times, and
 * `candidates` those of them that might be demand. The times are read only if the columns leave doubt.
 */
export function kindOfRows(
  others: Column[],
  candidates: Column[],
  times: () => TimeCell[],
): 'requests' | 'counts' | 'unclear' {
  const amounts = candidates.filter((column) => isTotal(column) || (isNumeric(column) && !isDetail(column)));
  if (amounts.length === 0) {
    if (others.some(isTarget) || isScattered(times())) return 'requests';
    return others.some((column) => names(STATUS, column)) ? 'unclear' : 'counts';
  }
  const signs = others.filter((column) => isTarget(column) || isDetail(column) || names(SIZE, column)).length;
  if (signs === 0 || others.length === 1 || !isScattered(times())) return 'counts';
  if (amounts.some(isTotal)) return 'unclear';
  return signs >= 3 || amounts.every((column) => names(SIZE, column)) ? 'requests' : 'unclear';
}

/** Counts the rows of a table that has one for each request, as a log's lines are counted. */
export function countRows(
  source: TraceSource,
  times: TimeCell[],
  others: Column[],
  delimiter?: string,
): CountedRequests {
  const tally = new RequestTally(source);
  for (const { time, line, text } of times) tally.add(time, line, text);
  source.notes.push(`Counted ${plural(tally.total, 'row')}, each as one request, in intervals of ${tally.interval} s.`);
  const { requests, ...run } = tally.finish();
  if (!requests) return run;
  const headings = others.map(({ name }) => name);
  const wanted = source.options.keep?.column;
  if (wanted === undefined) return { ...run, requests: { ...requests, headings } };

  const [column, rival] = matching(others, wanted);
  if (!column || rival) {
    const problem = `${source.path}: ${JSON.stringify(wanted)} names ${rival ? 'several' : 'none'} of the columns.`;
    throw invalid(problem, `Name one of: ${headings.map((name) => name.slice(0, 100) || 'unnamed').join('; ')}.`);
  }
  const numbers = numbersIn(source, column, delimiter);
  const order = [...times.keys()].sort((a, b) => (times[a]?.time ?? 0) - (times[b]?.time ?? 0));
  const values = Float64Array.from(order, (row) => numbers[row] ?? 0);
  return { ...run, requests: { ...requests, headings, column: { name: column.name, values } } };
}

function numbersIn(source: TraceSource, { name, cells }: Column, delimiter?: string): number[] {
  const { values } = readDemands(source, cells, delimiter);
  const known = values.filter((value) => value !== null);
  if (!known.some(Boolean)) throw invalid(`${source.path}: ${name} has no number above zero.`, 'Name another column.');
  const lacking = values.length - known.length;
  if (lacking > 0) source.notes.push(`The mean of ${name} stands in for ${plural(lacking, 'missing value')}.`);
  const usual = mean(known);
  return values.map((value) => value ?? usual);
}
