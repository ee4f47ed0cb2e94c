import { type Backtest, COMPARED_AT, costAt, frontierOf, type Run } from '../result.ts';
import { formatNumber, formatShare } from './chart/format.ts';
import { type Content, tag } from './chart/markup.ts';
import { costWords, unservedWords } from './words.ts';

type TableColumn = [heading: string, cell: (run: Run) => Content];

const GOAL = `${formatShare(COMPARED_AT)} unserved`;

export function policyTable({ runs, sweep }: Backtest): Content {
  const columns: TableColumn[] = [
    ['Unserved', ({ score }) => unservedWords(score.unserved)],
    ['Instance hours', ({ score }) => formatNumber(score.instanceHours)],
    ['Cost', ({ score }) => costWords(score.cost)],
    ['Changes', ({ score }) => formatNumber(score.changes)],
  ];
  if (runs.some(({ score }) => score.warmHours > 0)) {
    columns.push(['Warm hours', ({ score }) => formatNumber(score.warmHours)]);
  }
  if (sweep.length > 0) columns.push([`Cost at ${GOAL}`, (run) => tunedCost(sweep, run)]);
  const headings = ['Policy and setting', ...columns.map(([heading]) => heading)];
  const head = tag(
    'tr',
    {},
    headings.map((heading) => tag('th', { scope: 'col' }, heading)),
  );
  const rows = runs.map((run) =>
    tag(
      'tr',
      {},
      tag('th', { scope: 'row' }, run.policy, ' ', tag('small', {}, run.words)),
      columns.map(([, cell]) => tag('td', {}, cell(run))),
    ),
  );
  return [
    tag('div', { class: 'scroll' }, tag('table', {}, tag('thead', {}, head), tag('tbody', {}, rows))),
    tag(
      'p',
      { class: 'aside' },
      'Unserved is the share of demand above ready capacity. ',
      'Cost is instance time over the least that serves everything. ',
      sweep.length > 0 && `Cost at ${GOAL} compares like with like: each policy tuned, in hindsight, to that share. `,
      runs.some((run) => run.policy === 'oracle') && 'The oracle knows the future: it is a yardstick, not a choice.',
    ),
  ];
}

function tunedCost(sweep: Run[], { policy }: Run): Content {
  const frontier = frontierOf(sweep, policy);
  const best = frontier.at(-1);
  if (!best) return 'not swept';
  const cost = costAt(frontier, COMPARED_AT);
  if (cost !== undefined) return tag('b', {}, costWords(cost));
  return ['never gets there ', tag('small', {}, `(${unservedWords(best.unserved)} at best)`)];
}
