import type { DecimalMark } from '../../../lib/model/trace-options.ts';
import { type Cell, cellError, type Demands, meansGap, type TraceSource } from './source.ts';

/** A value as Grafana formats it, such as `1.25K req/s`, taken apart. `per` is a rate's period, in seconds. */
type NumberWithUnit = { number: string; factor: number; per: number | undefined };

const FACTORS: Record<string, number> = { k: 1e3, K: 1e3, M: 1e6, Mil: 1e6, Bil: 1e9 };
const SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600 };
const THINGS = 'req(?:uest)?s?|ops|c|counts?|hits|evt|msg|rd|wr|io|lookups|queries';
const PERIOD = 's(?:ec(?:ond)?)?|m(?:in(?:ute)?)?|h(?:our|r)?';
const SUFFIX = new RegExp(
  String.raw`(?<=\d)\s?(Mil|Bil|[kKM])?\s?(?:(?:${THINGS})?(?:\s?/\s?(${PERIOD}))?|(?:req|[rqc])p([sm]))$`,
);
const RATE_HEADING = new RegExp(
  String.raw`(?:(?:^|[^a-z])(?:${THINGS})\s?/\s?|(?:^|[^a-z])per[ _-])(${PERIOD})(?![a-z])|(?<![a-z])(?:req|[rq])p([sm])(?![a-z])`,
  'i',
);

function splitUnit(text: string): NumberWithUnit {
  const match = /\d$/.test(text) ? null : SUFFIX.exec(text);
  if (!match) return { number: text, factor: 1, per: undefined };
  const [, prefix = '', period, letter] = match;
  return { number: text.slice(0, match.index), factor: FACTORS[prefix] ?? 1, per: secondsIn(period ?? letter) };
}

/** Returns a rate's period in seconds, if the series' name gives it: `req/s`, `hits per minute`, `sum(rate(...))`. */
export function periodNamedBy(name: string): number | undefined {
  const bare = name.replace(/\{[^{}]*\}/g, '');
  // A query with arithmetic, such as rate(x[5m]) * 60, could be in any unit.
  if (/\bi?rate\(|:i?rate\d*[smh]?\b/.test(bare)) return /[*/]/.test(bare) ? undefined : 1;
  const [, period, letter] = RATE_HEADING.exec(bare) ?? [];
  return secondsIn(period ?? letter);
}

function secondsIn(period: string | undefined): number | undefined {
  return SECONDS[period?.[0]?.toLowerCase() ?? ''];
}

type Notation = { pattern: RegExp; decimalMark: string; groupMarks: RegExp };

const POINT: Notation = {
  pattern: /^\+?(?=\.?\d)(\d*|[1-9]\d{0,2}([,'’\s]\d{3})+(?!.*e)|[1-9]\d?(,\d\d)+,\d{3})(\.\d*)?(e[-+]?\d+)?$/i,
  decimalMark: '.',
  groupMarks: /[,'’\s]/g,
};
const COMMA: Notation = {
  pattern: /^\+?(\d+|[1-9]\d{0,2}([.'’\s]\d{3})+(?!.*e))(,\d+)?(e[-+]?\d+)?$/i,
  decimalMark: ',',
  groupMarks: /[.'’\s]/g,
};

const REMEDY = 'Write a plain number such as 1234 or 12.5; for a gap, leave the field empty ("" in a single column).';

type NumberCell = NumberWithUnit & { cell: Cell };

/** Reads a column of demand. If the values have the unit of a rate, `per` is its period in seconds. */
export function readDemands(source: TraceSource, cells: Cell[], delimiter?: string): { values: Demands; per?: number } {
  const { path } = source;
  const numbers = cells.map((cell) => (meansGap(cell.text) ? null : { cell, ...splitUnit(cell.text) }));
  const filled = numbers.filter((value) => value !== null);
  const notation = detectNotation(source, filled, delimiter);
  const [first] = filled;
  const odd = filled.find(({ per }) => per !== first?.per);
  if (odd) throw cellError(path, odd.cell, `has another unit than line ${first?.cell.line}`, 'Use one unit.');
  return { values: numbers.map((value) => value && readDemand(path, value, notation)), per: first?.per };
}

/** The whole column decides whether 1,234 is about one or about a thousand. */
function detectNotation({ path, options }: TraceSource, numbers: NumberCell[], delimiter?: string): Notation {
  // Where commas separate the fields and appear in no number, a point can only be a decimal point.
  const pointOnly = delimiter === ',' && !numbers.some(({ number }) => number.includes(','));
  const mark = options.decimal ?? (pointOnly ? 'point' : undefined);
  let notations = mark ? [mark === 'point' ? POINT : COMMA] : [POINT, COMMA];
  for (const { cell, number } of numbers) {
    notations = notations.filter(({ pattern }) => pattern.test(number));
    if (notations.length === 0) throw cellError(path, cell, faultOf(number, options.decimal), REMEDY);
  }
  const ambiguous = notations.length > 1 && numbers.find(({ number }) => /[.,]/.test(number));
  if (ambiguous) {
    const remedy = 'Name the decimal mark with --decimal point or --decimal comma.';
    throw cellError(path, ambiguous.cell, 'could be a decimal or a number in the thousands', remedy);
  }
  return notations[0] ?? POINT;
}

function readDemand(path: string, { cell, number, factor }: NumberCell, { groupMarks, decimalMark }: Notation): number {
  const plain = Number(number.replace(groupMarks, '').replace(decimalMark, '.'));
  // Rounded, because 1.1 * 1000 is 1100.0000000000002.
  const demand = factor === 1 ? plain : Number((plain * factor).toPrecision(15));
  if (demand <= Number.MAX_SAFE_INTEGER) return demand;
  throw cellError(path, cell, 'is too large to be a demand', `Use numbers up to ${Number.MAX_SAFE_INTEGER}.`);
}

function faultOf(text: string, mark: DecimalMark | undefined): string {
  if (/^[-\u2212][.,]?\d/.test(text)) return 'is negative, which demand cannot be';
  if (!POINT.pattern.test(text) && !COMMA.pattern.test(text)) return 'is not a number';
  return `uses another decimal mark than ${mark ? '--decimal names' : 'the lines above'}`;
}
