import { EdgetideError } from '../../../lib/model/errors.ts';
import { plural } from '../../../lib/model/units.ts';
import { namesDemand } from './columns.ts';
import { periodNamedBy } from './numbers.ts';
import { type Demands, invalid, type TimeCell, type TraceSource } from './source.ts';

/** One named series of values, as the file has it. */
export interface TraceSeries {
  name: string;
  /** In the file's order, one for each value. */
  times: TimeCell[] | undefined;
  values: Demands;
  /** If the values have the unit of a rate, its period in seconds. */
  per?: number | undefined;
}

const LISTED_NAMES = 8;
const OFFERED_NAMES = 200;

/** Returns the series that --series names, in full, in part or by position. `where` starts an error's message. */
export function chooseSeries<One extends { name: string }>(
  source: TraceSource,
  where: string,
  all: One[],
  hint = '',
): One[] {
  const wanted = source.options.series;
  if (wanted === undefined && all.length === 1) return all;
  const found = wanted === undefined ? [] : matching(all, wanted);
  if (found.length === 1) return found;
  if (wanted?.toLowerCase() === 'sum') return all;

  const candidates = found.length > 1 ? found : all;
  const names = candidates
    .slice(0, LISTED_NAMES)
    .map((one) => `${all.indexOf(one) + 1}: ${one.name.slice(0, 100) || 'unnamed'}`);
  const list =
    names.join('; ') + (candidates.length > LISTED_NAMES ? `; and ${candidates.length - LISTED_NAMES} more` : '');
  const fault =
    wanted === undefined
      ? `any of ${all.length} series could be the demand`
      : `${JSON.stringify(wanted)} names ${found.length === 0 ? 'none' : 'several'} of the series`;
  const remedy = `Choose one by name or number with --series, or add them up with --series sum. ${hint}`.trimEnd();
  throw new EdgetideError('invalid', `${where}: ${fault} (${list}).`, remedy, choicesOf(all));
}

/** Returns a value of --series for each series: its name if that picks it alone, and otherwise its number. */
function choicesOf(all: { name: string }[]): string[] {
  return all
    .slice(0, OFFERED_NAMES)
    .map(({ name }, at) => (name && matching(all, name).length === 1 ? name : String(at + 1)));
}

export function matching<Named extends { name: string }>(all: Named[], wanted: string): Named[] {
  // A shell takes the quotes out of job="web".
  const plain = (text: string): string => text.toLowerCase().replaceAll('"', '').trim();
  const exact = all.filter(({ name }) => plain(name) === plain(wanted));
  if (exact.length > 0 || plain(wanted) === 'sum') return exact;
  const numbered = /^\d+$/.test(wanted) ? all[Number(wanted) - 1] : undefined;
  return numbered ? [numbered] : all.filter(({ name }) => plain(name).includes(plain(wanted)));
}

/** What a series' numbers measure. `per` is a rate's period, in seconds. */
export type ValueMeaning = { kind: 'count' | 'counter' } | { kind: 'rate'; per: number };

const CHOICE =
  'Say what they are: --values rate for requests per second, as from rate(); --values count for requests per step, ' +
  'as from increase(); or --values counter for a running total.';
/** Matches only raw counters, because Prometheus drops a metric's name from any result that it has computed. */
const COUNTER_NAME = /^[\w:]+_(total|count)\{|__name__="[\w:]+_(total|count)"/;
const PERIODS: Record<number, string> = { 1: 'second', 60: 'minute', 3600: 'hour' };
/** Fewer rows than this can rise all the way by chance. */
const MIN_COUNTER_ROWS = 12;

/** When in doubt, a table is taken to hold counts, but a query's reply is refused, because most replies are rates. */
export function meaningOf({ path, options, notes }: TraceSource, series: TraceSeries, isQuery: boolean): ValueMeaning {
  const per = series.per ?? periodNamedBy(series.name);
  if (options.values === 'rows') throw invalid(`${path} is a query’s reply, whose samples are not requests.`, CHOICE);
  if (options.values) return options.values === 'rate' ? { kind: 'rate', per: per ?? 1 } : { kind: options.values };
  if (per && !series.times && !options.interval) {
    const period = PERIODS[per];
    notes.push(`The values are per ${period}, and each row is taken to last one. If it does not, add --interval.`);
    return { kind: 'count' };
  }
  if (per) {
    notes.push(`The values are read as requests per ${PERIODS[per]}, as their ${series.per ? 'unit' : 'name'} says.`);
    return { kind: 'rate', per };
  }
  const values = inTimeOrder(series);
  const rises = values.filter((value, index) => value > (values[index - 1] ?? value)).length;
  const falls = values.filter((value, index) => value < (values[index - 1] ?? value)).length;
  if (COUNTER_NAME.test(series.name) && 4 * falls <= rises) {
    notes.push('The values are read as a running total, since they are named like a counter and climb like one.');
    return { kind: 'counter' };
  }
  const climbs = values.length >= MIN_COUNTER_ROWS && 2 * rises >= values.length && 20 * falls <= rises;
  const fractional = !namesDemand(series.name) && series.name !== '' && !values.every(Number.isInteger);
  const doubt = climbs ? 'climb like a running total' : fractional ? 'have fractions, as rates do' : undefined;
  if (doubt && isQuery) throw invalid(`${path}: the values of ${series.name} ${doubt}.`, CHOICE);
  if (doubt) notes.push(`The values ${doubt}, but are read as requests per row. If they are not, add --values.`);
  else if (isQuery) notes.push('The values are read as requests per step. If they are per second, add --values rate.');
  return { kind: 'count' };
}

/** Converts values on consecutive steps to requests in each step. A counter gives one value fewer. */
export function toCounts(source: TraceSource, values: Demands, meaning: ValueMeaning, seconds?: number): Demands {
  const { path, notes } = source;
  if (meaning.kind === 'rate') {
    if (seconds !== undefined) return values.map((value) => (value === null ? null : (value * seconds) / meaning.per));
    const problem = `${path} holds rates, but does not show how long a row lasts.`;
    throw invalid(problem, 'Give the seconds with --interval.');
  }
  if (meaning.kind === 'count') return values;
  let resets = 0;
  const increases = values.slice(1).map((after, index) => {
    const before = values[index] ?? null;
    if (before === null || after === null) return null;
    if (after >= before) return after - before;
    resets++;
    // What was counted between the last reading and the restart is lost.
    return null;
  });
  if (resets > 0) notes.push(`The counter starts again in ${plural(resets, 'interval')}, whose demand is unknown.`);
  return increases;
}

function inTimeOrder({ times, values }: TraceSeries): number[] {
  const rows = [...values.keys()];
  if (times) rows.sort((a, b) => (times[a]?.time ?? 0) - (times[b]?.time ?? 0));
  return rows.map((row) => values[row] ?? null).filter((value) => value !== null);
}
