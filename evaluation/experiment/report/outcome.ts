import { plural } from '../../../lib/model/units.ts';
import { formatTime } from '../../backtest/report/chart/format.ts';
import { type Content, tag } from '../../backtest/report/chart/markup.ts';
import { constantLabels } from '../results/panels.ts';
import { failureText, labelsText, runsText } from '../results/quantities.ts';
import type { Summary } from '../results/summary.ts';

const MAX_OPEN = 8;

/** What ran, and all that a reader must know before trusting a figure. */
export function outcome(summary: Summary): Content {
  const { began, quick, interrupted, runs, failures, warnings, notes, points, quantities } = summary;
  const constant = labelsText(constantLabels(points, quantities), quantities);
  const left = runs.planned - runs.done - runs.failed;
  const unstarted = left > 0 ? `${plural(left, 'run')} never started. ` : '';
  const failed = failures.map((failure) => failureText(failure, quantities));
  return [
    tag('p', {}, `${runsText(summary)}, from ${formatTime(began)} UTC. `, constant && `Throughout: ${constant}.`),
    interrupted
      ? notice('Interrupted', [`${unstarted}The figures show what was measured until then.`])
      : left > 0 && notice('Unfinished', [`This was written with ${plural(left, 'run')} to go.`]),
    notice(plural(failed.length, 'failed run'), failed),
    notice(plural(warnings.length, 'warning'), warnings),
    notice(
      'Notes',
      quick ? ['A quick run checks the set-up; it is too short for conclusions.', ...notes] : notes,
      'note',
    ),
  ];
}

function notice(heading: string, texts: string[], kind = 'trouble'): Content {
  if (texts.length === 0) return false;
  const list = (items: string[]): Content =>
    tag(
      'ul',
      {},
      items.map((item) => tag('li', {}, item)),
    );
  const rest = texts.slice(MAX_OPEN);
  return tag(
    'section',
    { class: `notice ${kind}` },
    tag('b', {}, heading),
    list(texts.slice(0, MAX_OPEN)),
    rest.length > 0 && tag('details', {}, tag('summary', {}, `${rest.length} more`), list(rest)),
  );
}
