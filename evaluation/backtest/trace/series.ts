import { EdgetideError } from '../../../lib/model/errors.ts';
import type { TimeCell } from './cell.ts';
import type { Source } from './source.ts';

/** One line of a chart, as its file has it. */
export interface Series {
  name: string;
  /** In the file's order, one for each value. */
  times: TimeCell[] | undefined;
  values: (number | null)[];
  /** The seconds that the values are per, if their unit says. */
  per?: number | undefined;
}

const LISTED_NAMES = 8;

/** What --series asks for, by name, part of a name or position. `where` starts a message, as in `a.csv, line 1`. */
export function chooseSeries<Named extends { name: string }>(source: Source, where: string, all: Named[]): Named[] {
  const wanted = source.options.series;
  if (wanted === undefined && all.length === 1) return all;
  const found = wanted === undefined ? [] : matching(all, wanted);
  if (found.length === 1) return found;
  if (wanted?.toLowerCase() === 'sum') return all;

  const rivals = found.length > 1 ? found : all;
  const names = rivals
    .slice(0, LISTED_NAMES)
    .map((one) => `${all.indexOf(one) + 1}: ${one.name.slice(0, 100) || 'unnamed'}`);
  const list = names.join('; ') + (rivals.length > LISTED_NAMES ? `; and ${rivals.length - LISTED_NAMES} more` : '');
  const fault =
    wanted === undefined
      ? `any of ${all.length} series could be the demand`
      : `${JSON.stringify(wanted)} names ${found.length === 0 ? 'none' : 'several'} of the series`;
  const remedy = 'Choose one by name or number with --series, or add them up with --series sum.';
  throw new EdgetideError('invalid', `${where}: ${fault} (${list}).`, remedy);
}

function matching<Named extends { name: string }>(all: Named[], wanted: string): Named[] {
  // A shell takes the quotes out of job="web".
  const plain = (text: string): string => text.toLowerCase().replaceAll('"', '').trim();
  const exact = all.filter(({ name }) => plain(name) === plain(wanted));
  if (exact.length > 0 || plain(wanted) === 'sum') return exact;
  const numbered = /^\d+$/.test(wanted) ? all[Number(wanted) - 1] : undefined;
  return numbered ? [numbered] : all.filter(({ name }) => plain(name).includes(plain(wanted)));
}
