import { tag } from './report/chart/markup.ts';
import { page } from './report/chart/page.ts';
import { curves } from './report/curves.ts';
import { summary } from './report/summary.ts';
import { policyTable } from './report/table.ts';
import { timelines } from './report/timelines.ts';
import type { Backtest } from './result.ts';

/** One HTML document, with no script and nothing to fetch. */
export function reportHtml(backtest: Backtest, title: string): string {
  const notes = [...new Set([...backtest.trace.notes, ...backtest.notes])].map((note) => tag('li', {}, note));
  return page(
    title,
    summary(backtest),
    policyTable(backtest),
    curves(backtest),
    timelines(backtest),
    notes.length > 0 && [tag('h2', {}, 'Notes'), tag('ul', {}, notes)],
  );
}
