import { formatNumber, formatShare } from '../charts/format.ts';
import { type Content, html } from '../charts/markup.ts';
import { aside, list, page, table } from '../charts/page.ts';
import { curves } from './report/curves.ts';
import { rangeText, timelines } from './report/timelines.ts';
import {
  type Backtest,
  COMPARED_AT,
  costAt,
  costText,
  faultOf,
  frontierOf,
  type Run,
  unservedText,
  waitText,
} from './result.ts';

const STYLE = `
.panels { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, max(19rem, 40%)), 1fr)); column-gap: 1rem; }
.panels figure { align-self: end; }
@media screen and (max-width: 36rem) {
  table, thead, tbody { display: block; }
  tr { display: flex; flex-wrap: wrap; padding: .3rem 0; border-bottom: 1px solid #d5dae0; }
  tr > * { flex: 1 1 10%; min-width: 0; padding: 0; border: 0; font-size: .85rem; }
  thead th { font-size: .7rem; font-weight: normal; }
  th:first-child { flex-basis: 100%; }
}
`;
const goalOf = (backtest: Backtest): string => `${formatShare(COMPARED_AT)} ${faultOf(backtest)}`;

const rowsText = (count: number): string => `${formatNumber(count)} ${count === 1 ? 'row' : 'rows'}`;

export function reportHtml(backtest: Backtest, title: string): string {
  const { trace, interval, capacity, firstScored, requests } = backtest;
  const notes = [...new Set([...trace.notes, ...backtest.notes])];
  return page(title, STYLE, [
    aside(
      `${rangeText(backtest, { from: 0, to: trace.rows.length })}: `,
      `${rowsText(trace.rows.length)} of ${formatNumber(interval)} s. `,
      `One instance serves ${formatNumber(capacity)} per row${requests === undefined ? '' : ' on average'}. `,
      firstScored > 0 && `Scores leave out the first ${rowsText(firstScored)}, on which the policies train.`,
    ),
    verdict(backtest),
    policyTable(backtest),
    curves(backtest),
    timelines(backtest),
    notes.length > 0 && html`<h2>Notes</h2>${list(notes)}`,
  ]);
}

function verdict(backtest: Backtest): Content {
  const { sweep } = backtest;
  const choices = [...new Set(sweep.map((run) => run.policy))].filter((policy) => policy !== 'oracle');
  if (choices.length < 2) return false;
  const ranked = choices
    .map((policy) => ({ policy, cost: costAt(frontierOf(sweep, policy), COMPARED_AT) ?? Infinity }))
    .filter(({ cost }) => cost < Infinity)
    .sort((a, b) => a.cost - b.cost)
    .map(({ policy, cost }, index) => html`${index > 0 && ', '}<b>${policy}</b> ${costText(cost)}`);
  if (ranked.length === 0) return html`<p>No policy that you can run gets down to ${goalOf(backtest)}.</p>`;
  return html`<p>Cost when tuned to ${goalOf(backtest)}, cheapest first: ${ranked}.</p>`;
}

function policyTable(backtest: Backtest): Content {
  const { runs, sweep } = backtest;
  const [goal, isSingle] = [goalOf(backtest), faultOf(backtest) === 'late'];
  const columns: [heading: string, cell: (run: Run) => Content, isShown?: boolean][] = [
    ['Policy and setting', ({ policy, words }) => html`${policy} <small>${words}</small>`],
    [isSingle ? 'Late' : 'Unserved', ({ score }) => unservedText(score.unserved)],
    ['99th percentile of waits', ({ score }) => waitText(score.p99Wait), isSingle],
    ['Instance hours', ({ score }) => formatNumber(score.instanceHours)],
    ['Cost', ({ score }) => costText(score.cost)],
    ['Changes', ({ score }) => formatNumber(score.changes), !isSingle],
    ['Starts a minute', ({ score }) => formatNumber(score.startsPerMinute ?? 0), isSingle],
    ['Warm hours', ({ score }) => formatNumber(score.warmHours), runs.some(({ score }) => score.warmHours > 0)],
    [`Cost at ${goal}`, (run) => tunedCost(sweep, run), sweep.length > 0],
  ];
  const shown = columns.filter(([, , isShown = true]) => isShown);
  const headings = shown.map(([heading]) => heading);
  const rows = runs.map((run) => shown.map(([, cell]) => cell(run)));
  const explanation = aside(
    isSingle
      ? 'Late is the share of requests that waited over a second. '
      : 'Unserved is the share of demand above ready capacity. ',
    'Cost is instance time over the least that serves everything. ',
    sweep.length > 0 && `Cost at ${goal} compares like with like: each policy tuned, in hindsight, to that share. `,
    runs.some((run) => run.policy === 'oracle') && 'The oracle knows the future: it is a yardstick, not a choice.',
  );
  return [table('scores', headings, rows), explanation];
}

function tunedCost(sweep: Run[], { policy }: Run): Content {
  const frontier = frontierOf(sweep, policy);
  const [best, cost] = [frontier.at(-1), costAt(frontier, COMPARED_AT)];
  if (!best) return 'not swept';
  if (cost !== undefined) return html`<b>${costText(cost)}</b>`;
  return html`never gets there <small>(${unservedText(best.unserved)} at best)</small>`;
}
