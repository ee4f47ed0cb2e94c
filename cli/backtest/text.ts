import type { Backtest, Run } from '../../evaluation/backtest/result.ts';
import { COMPARED_AT, costAt, frontierOf } from '../../evaluation/backtest/result.ts';
import { table } from '../support/output.ts';

export function backtestText({ runs, sweep, notes }: Backtest): string {
  const hasWarm = runs.some(({ score }) => score.warmHours > 0);
  const tuned = `COST AT ${COMPARED_AT * 100}%`;
  const columns: [heading: string, cell: (run: Run) => string, isShown?: boolean][] = [
    ['POLICY', ({ policy }) => policy],
    ['SETTING', ({ words }) => words],
    ['UNSERVED', ({ score }) => `${(score.unserved * 100).toFixed(2)}%`],
    ['INSTANCE HOURS', ({ score }) => score.instanceHours.toFixed(1)],
    ['WARM HOURS', ({ score }) => score.warmHours.toFixed(1), hasWarm],
    ['COST', ({ score }) => score.cost.toFixed(2)],
    ['CHANGES', ({ score }) => String(score.changes)],
    [tuned, ({ policy }) => costAt(frontierOf(sweep, policy), COMPARED_AT)?.toFixed(2) ?? 'never', sweep.length > 0],
  ];
  const shown = columns.filter(([, , isShown = true]) => isShown);
  const rows = [shown.map(([heading]) => heading), ...runs.map((run) => shown.map(([, cell]) => cell(run)))];
  const key = [
    'COST is instance time over the least that serves everything.',
    ...(sweep.length > 0 ? [`${tuned} is that of the setting which, in hindsight, leaves so much unserved.`] : []),
  ];
  return [notes.join('\n'), table(rows), key.join('\n')].join('\n\n');
}
