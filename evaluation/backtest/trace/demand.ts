import { type Cell, cellError, meansGap } from './cell.ts';
import type { DecimalMark } from './options.ts';
import type { Source } from './source.ts';
import { type Quantity, splitUnit } from './unit.ts';

interface Notation {
  pattern: RegExp;
  decimalMark: string;
  groupMarks: RegExp;
}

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
const NOTATIONS: Record<DecimalMark, Notation> = { point: POINT, comma: COMMA };
const REMEDY = 'Write a plain number such as 1234 or 12.5; for a gap, leave the field empty ("" in a single column).';

type Figure = Quantity & { cell: Cell };

/** Null is a gap. `per` is the seconds that the values are per, if their unit says. */
export function readDemands(
  source: Source,
  cells: Cell[],
  delimiter: string | undefined,
): { values: (number | null)[]; per: number | undefined } {
  const { path } = source;
  const figures = cells.map((cell) => (meansGap(cell.text) ? null : { cell, ...splitUnit(cell.text) }));
  const filled = figures.filter((figure) => figure !== null);
  const notation = settleNotation(source, filled, delimiter);
  const [first] = filled;
  const odd = filled.find(({ per }) => per !== first?.per);
  if (odd) throw cellError(path, odd.cell, `has another unit than line ${first?.cell.line}`, 'Use one unit.');
  return { values: figures.map((figure) => figure && readDemand(path, figure, notation)), per: first?.per };
}

/** The whole column decides whether 1,234 is about one or about a thousand. */
function settleNotation({ path, options }: Source, figures: Figure[], delimiter: string | undefined): Notation {
  // Where commas separate the fields and appear in no number, a point can only be a decimal point.
  const pointOnly = delimiter === ',' && !figures.some(({ number }) => number.includes(','));
  const mark = options.decimal ?? (pointOnly ? 'point' : undefined);
  let notations = mark ? [NOTATIONS[mark]] : [POINT, COMMA];
  for (const { cell, number } of figures) {
    notations = notations.filter(({ pattern }) => pattern.test(number));
    if (notations.length === 0) throw cellError(path, cell, faultOf(number, options.decimal), REMEDY);
  }
  const ambiguous = notations.length > 1 && figures.find(({ number }) => /[.,]/.test(number));
  if (ambiguous) {
    const remedy = 'Name the decimal mark with --decimal point or --decimal comma.';
    throw cellError(path, ambiguous.cell, 'could be a decimal or a number in the thousands', remedy);
  }
  return notations[0] ?? POINT;
}

function readDemand(path: string, { cell, number, factor }: Figure, { groupMarks, decimalMark }: Notation): number {
  const plain = Number(number.replace(groupMarks, '').replace(decimalMark, '.'));
  // 1.1 * 1000 is 1100.0000000000002.
  const demand = factor === 1 ? plain : Number((plain * factor).toPrecision(15));
  if (demand <= Number.MAX_SAFE_INTEGER) return demand;
  throw cellError(path, cell, 'is too large to be a demand', `Use numbers up to ${Number.MAX_SAFE_INTEGER}.`);
}

function faultOf(text: string, mark: DecimalMark | undefined): string {
  if (/^[-\u2212][.,]?\d/.test(text)) return 'is negative, which demand cannot be';
  if (!POINT.pattern.test(text) && !COMMA.pattern.test(text)) return 'is not a number';
  return `uses another decimal mark than ${mark ? '--decimal names' : 'the lines above'}`;
}
