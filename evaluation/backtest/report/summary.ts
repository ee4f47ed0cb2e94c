import { type Backtest, COMPARED_AT, costAt, frontierOf } from '../result.ts';
import { formatNumber, formatShare } from './chart/format.ts';
import { type Content, tag } from './chart/markup.ts';
import { costWords, rowsWords, stretchWords } from './words.ts';

export function summary(backtest: Backtest): Content {
  const { trace, interval, capacity, firstScored, sweep } = backtest;
  return [
    tag(
      'p',
      { class: 'aside' },
      `${stretchWords(backtest, { from: 0, to: trace.rows.length })}: `,
      `${rowsWords(trace.rows.length)} of ${formatNumber(interval)} s. `,
      `One instance serves ${formatNumber(capacity)} per row. `,
      firstScored > 0 && `Scores leave out the first ${rowsWords(firstScored)}, on which the policies train.`,
    ),
    sweep.length > 0 && verdict(backtest),
  ];
}

function verdict({ sweep }: Backtest): Content {
  const choices = [...new Set(sweep.map((run) => run.policy))].filter((policy) => policy !== 'oracle');
  if (choices.length < 2) return false;
  const ranked = choices
    .flatMap((policy) => {
      const cost = costAt(frontierOf(sweep, policy), COMPARED_AT);
      return cost === undefined ? [] : [{ policy, cost }];
    })
    .sort((a, b) => a.cost - b.cost);
  const goal = `${formatShare(COMPARED_AT)} unserved`;
  if (ranked.length === 0) return tag('p', {}, `No policy that you can run gets down to ${goal}.`);
  const entries = ranked.map(({ policy, cost }, index) => [
    index > 0 && ', ',
    tag('b', {}, policy),
    ` ${costWords(cost)}`,
  ]);
  return tag('p', {}, `Cost when tuned to ${goal}, cheapest first: `, entries, '.');
}
