import type { LegendEntry } from '../../backtest/report/chart/legend.ts';
import type { Content } from '../../backtest/report/chart/markup.ts';
import type { PanelSeries } from '../results/panels.ts';
import type { FigureSpec, Label, Quantities } from '../results/result.ts';
import type { SampledPoint } from '../results/summary.ts';
import type { XAxis, YAxis } from './axes.ts';

export const FONT_SIZE = 13;
export const PLOT_HEIGHT = 220;
export const INK = '#1c2228';

export interface NamedSeries extends PanelSeries<SampledPoint> {
  name: string;
  /** Chooses its colour, dashes, marker and pattern. */
  look: number;
}

/** What each kind of figure draws from. */
export interface Canvas {
  /** Unique in the report, which holds many figures' patterns. */
  id: string;
  spec: FigureSpec;
  quantities: Quantities;
  series: NamedSeries[];
  xs: Label[];
  x: XAxis;
  y: YAxis;
  /** Of the plot, in pixels. */
  width: number;
}

export interface Drawing {
  marks: Content;
  /** How a series looks in the legend. */
  sample: (series: NamedSeries) => Content;
  /** What its other signs mean. */
  key: LegendEntry[];
}
