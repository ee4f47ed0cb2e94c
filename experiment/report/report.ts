import { page } from '../../backtest/report/chart/page.ts';
import type { SampledPoint } from '../results/points.ts';
import type { FigureSpec } from '../results/result.ts';
import type { Summary } from '../results/summary.ts';
import { method } from './method.ts';
import { outcome } from './outcome.ts';

export function reportHtml(summary: Summary, _specs: FigureSpec[], _points: SampledPoint[]): string {
  return page(`Experiment: ${summary.name}`, outcome(summary), method(summary));
}
