import { type Content, tag } from '../../backtest/report/chart/markup.ts';

/** Too wide for a phone, it scrolls. */
export function table(kind: 'numbers' | 'facts', headings: string[], rows: string[][]): Content {
  const rowOf = (name: string, cells: string[]): Content =>
    tag(
      'tr',
      {},
      cells.map((cell) => tag(name, {}, cell)),
    );
  const body = rows.map((row) => rowOf('td', row));
  const content = [tag('thead', {}, rowOf('th', headings)), tag('tbody', {}, body)];
  return rows.length > 0 && tag('div', { class: 'scroll' }, tag('table', { class: kind }, content));
}
