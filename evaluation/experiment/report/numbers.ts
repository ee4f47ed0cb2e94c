import { formatNumber } from '../../backtest/report/chart/format.ts';
import type { Content } from '../../backtest/report/chart/markup.ts';
import { hasFailed } from '../results/panels.ts';
import { headingOf, meanText, titleOf } from '../results/quantities.ts';
import type { Point, Stats } from '../results/summary.ts';
import type { Canvas } from './drawing.ts';
import { table } from './table.ts';

const STATISTICS = ['Mean ±95%', 'Runs', 'Failed', 'SD', 'Min', 'Q1', 'Median', 'Q3', 'Max'];
const MAX_IN_FULL = 200;

/** What a figure shows, as a table. A long one has only the means, and leaves the rest to summary.json. */
export function numbers(canvas: Canvas): Content {
  return canvas.xs.length * canvas.series.length > MAX_IN_FULL ? means(canvas) : inFull(canvas);
}

function inFull({ spec, series, quantities }: Canvas): Content {
  const several = spec.metrics.length > 1;
  const rows = series.flatMap(({ name, points, lost }) => {
    if (lost) return [[name, '', 'failed', '0', 'all']];
    return [...points].flatMap(([x, { metrics, failed }]) =>
      spec.metrics.map((metric) => [
        [name, several && titleOf(metric, quantities)].filter(Boolean).join(': '),
        String(x),
        ...cellsOf(metrics[metric], failed),
      ]),
    );
  });
  return table('numbers', [headingOf(spec.metrics, quantities), headingOf([spec.x], quantities), ...STATISTICS], rows);
}

function cellsOf(stats: Stats | undefined, failed: number): string[] {
  if (!stats) return [failed > 0 ? 'failed' : '', '0', String(failed)];
  const { n, sd, min, q1, median, q3, max } = stats;
  const rest = [n, failed, sd, min, q1, median, q3, max];
  return [meanText(stats), ...rest.map((one) => (one === null ? '' : formatNumber(one)))];
}

function means({ spec, series, xs, quantities }: Canvas): Content {
  const cell = (point: Point | undefined, lost: boolean): string => {
    if (lost || (point && hasFailed(point))) return 'failed';
    const parts = spec.metrics.flatMap((metric) => point?.metrics[metric] ?? []);
    return parts.map(meanText).join(' + ');
  };
  const rows = xs.map((x) => [String(x), ...series.map(({ points, lost }) => cell(points.get(x), lost))]);
  const headings = series.map(({ name }) => `${name} mean ±95%`.trim());
  return table('numbers', [headingOf([spec.x], quantities), ...headings], rows);
}
