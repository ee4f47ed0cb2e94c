import type { LegendEntry } from '../../backtest/report/chart/legend.ts';
import { type Attributes, type Content, tag } from '../../backtest/report/chart/markup.ts';
import { plotContent } from '../../backtest/report/chart/plot.ts';
import type { Tick } from '../../backtest/report/chart/scale.ts';
import { headingOf } from '../results/quantities.ts';
import { EMULATION_NOTE } from '../results/result.ts';
import type { YAxis } from './axes.ts';
import { type Canvas, FONT_SIZE, INK, PLOT_HEIGHT } from './drawing.ts';
import { ALARM } from './signs.ts';
import { textWidth, wrap } from './wrap.ts';

export interface Framed {
  caption: string;
  emulated: boolean;
  marks: Content;
  /** Each starts on a line of its own. */
  legends: LegendEntry[][];
}

const EDGE = 8;
const RIGHT = 14;
const LINE = 17;
const SAMPLE_WIDTH = 42;
/** What XML cannot hold, even escaped. */
const NOT_XML = /[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu;

/** How much of a figure's width is not its plot. */
export function marginsOf(y: YAxis): number {
  return Math.ceil(EDGE + 6 + Math.max(...y.ticks.map(({ label }) => textWidth(label, FONT_SIZE)))) + RIGHT;
}

/** A whole SVG document: titles, plot, axes and legend, from top to bottom. */
export function frame(canvas: Canvas, { caption, emulated, marks, legends }: Framed): string {
  const { spec, quantities, x, y, width } = canvas;
  const left = marginsOf(y) - RIGHT;
  const outer = left + width + RIGHT;
  const parts: Content[] = [];
  let top = EDGE;
  const paragraph = (text: string, style: Attributes = {}, size = FONT_SIZE): void => {
    const lines = wrap(text, style['font-weight'] ? size * 1.14 : size, outer - 2 * EDGE);
    parts.push(textLines(lines, EDGE, top, { 'font-size': size, ...style }));
    top += lines.length * LINE;
  };

  paragraph(spec.title, { 'font-weight': 'bold' }, FONT_SIZE + 2);
  top += 2;
  paragraph(caption);
  if (emulated) paragraph(`(${EMULATION_NOTE})`, { fill: ALARM }, FONT_SIZE - 1);
  top += 6;
  paragraph(headingOf(spec.metrics, quantities), { fill: '#525c66' });
  top += 12;
  const content = plotContent({ xTicks: [], yTicks: y.ticks, shapes: false, marks });
  parts.push(tag('svg', { x: left, y: top, width, height: PLOT_HEIGHT, overflow: 'visible' }, content));
  top += PLOT_HEIGHT;

  const ticks = legibleTicks(canvas);
  for (const { place, lines } of ticks) {
    const at = Number((left + place * width).toFixed(1));
    parts.push(tag('path', { d: `M${at} ${top}v4`, stroke: '#8b949e' }));
    parts.push(textLines(lines, at, top + 4, { 'text-anchor': 'middle', fill: '#525c66' }));
  }
  top += 6 + LINE * Math.max(0, ...ticks.map(({ lines }) => lines.length));
  const xTitle = wrap(headingOf([spec.x], quantities) + (x.kind === 'log' ? ', log scale' : ''), FONT_SIZE, width);
  parts.push(textLines(xTitle, left + width / 2, top, { 'text-anchor': 'middle', fill: '#525c66' }));
  top += xTitle.length * LINE + 6;

  for (const entries of legends) {
    const legend = legendAt(entries, top, outer);
    parts.push(legend.content);
    top = legend.bottom;
  }
  const height = top + EDGE;
  const name = [spec.title, caption, emulated && EMULATION_NOTE].filter(Boolean).join('; ');
  const size = { width: outer, height, viewBox: `0 0 ${outer} ${height}` };
  const font = { 'font-family': 'Helvetica, Arial, sans-serif', 'font-size': FONT_SIZE, fill: INK };
  const root = { xmlns: 'http://www.w3.org/2000/svg', role: 'img', ...size, ...font };
  const paper = tag('rect', { width: outer, height, fill: '#fff' });
  return tag('svg', root, tag('title', {}, name), paper, parts).source.replace(NOT_XML, '\uFFFD');
}

function textLines(lines: string[], x: number, top: number, style: Attributes = {}): Content {
  return lines.map((line, index) => tag('text', { x, y: top + FONT_SIZE + index * LINE, ...style }, line));
}

/** A category's name wraps; a number that would touch the one before is left out. */
function legibleTicks({ x, width }: Canvas): (Tick & { lines: string[] })[] {
  let taken = Number.NEGATIVE_INFINITY;
  return x.ticks.flatMap((tick) => {
    if (x.kind === 'categories' && Number.isNaN(Number(tick.label))) {
      return { ...tick, lines: wrap(tick.label, FONT_SIZE, width / x.ticks.length - 4) };
    }
    const half = textWidth(tick.label, FONT_SIZE) / 2 + 2;
    if (tick.place * width - half < taken) return [];
    taken = tick.place * width + half;
    return { ...tick, lines: [tick.label] };
  });
}

function legendAt(entries: LegendEntry[], start: number, outer: number): { content: Content; bottom: number } {
  let [left, top, bottom] = [EDGE, start, start];
  const content = entries.map(([sample, meaning]) => {
    const lines = wrap(meaning, FONT_SIZE, outer - 2 * EDGE - SAMPLE_WIDTH);
    const width = SAMPLE_WIDTH + Math.ceil(Math.max(0, ...lines.map((line) => textWidth(line, FONT_SIZE))));
    if (left > EDGE && left + width > outer - EDGE) [left, top] = [EDGE, bottom];
    const drawn = [
      tag('g', { transform: `translate(${left + 18} ${top + 9})` }, sample),
      textLines(lines, left + SAMPLE_WIDTH, top),
    ];
    left += width + 10;
    bottom = Math.max(bottom, top + lines.length * LINE + 3);
    return drawn;
  });
  return { content, bottom };
}
