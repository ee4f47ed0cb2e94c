import { type Cell, cellError } from './cell.ts';

interface Notation {
  pattern: RegExp;
  decimalMark: string;
  groupMarks: RegExp;
}

const POINT: Notation = {
  pattern: /^\+?(?=\.?\d)(\d*|[1-9]\d{0,2}([,'’\s]\d{3})+)(\.\d*)?(e[-+]?\d+)?$/i,
  decimalMark: '.',
  groupMarks: /[,'’\s]/g,
};
const COMMA: Notation = {
  pattern: /^\+?(\d+|[1-9]\d{0,2}([.'’\s]\d{3})+)(,\d+)?(e[-+]?\d+)?$/i,
  decimalMark: ',',
  groupMarks: /[.'’\s]/g,
};
const REMEDY = 'Write a plain number such as 1234 or 12.5; for a gap, leave the field empty ("" in a single column).';

/** The whole column decides whether 1,234 is about one or about a thousand. An empty cell is a gap. */
export function readDemands(path: string, cells: Cell[], delimiter: string | undefined): (number | null)[] {
  const filled = cells.filter(({ text }) => text !== '');
  // Where commas separate the fields and appear in no number, a point can only be a decimal point.
  const pointOnly = delimiter === ',' && !filled.some(({ text }) => text.includes(','));
  let notations = pointOnly ? [POINT] : [POINT, COMMA];
  for (const cell of filled) {
    notations = notations.filter(({ pattern }) => pattern.test(cell.text));
    if (notations.length === 0) throw cellError(path, cell, faultOf(cell.text), REMEDY);
  }
  const ambiguous = notations.length > 1 && filled.find(({ text }) => /[.,]/.test(text));
  if (ambiguous) {
    const remedy = 'Remove the thousands separators or, if these are decimals, add a 0 to the end of this one.';
    throw cellError(path, ambiguous, 'could be a decimal or a number in the thousands', remedy);
  }
  return cells.map((cell) => (cell.text === '' ? null : readDemand(path, cell, notations[0] ?? POINT)));
}

function readDemand(path: string, cell: Cell, { groupMarks, decimalMark }: Notation): number {
  const demand = Number(cell.text.replace(groupMarks, '').replace(decimalMark, '.'));
  if (demand <= Number.MAX_SAFE_INTEGER) return demand;
  throw cellError(path, cell, 'is too large to be a demand', `Use numbers up to ${Number.MAX_SAFE_INTEGER}.`);
}

function faultOf(text: string): string {
  if (/^[-\u2212][.,]?\d/.test(text)) return 'is negative, which demand cannot be';
  if (POINT.pattern.test(text) || COMMA.pattern.test(text)) return 'uses another decimal mark than the lines above';
  return 'is not a number';
}
