import type { Tick } from './axis.ts';
import { type Attributes, type Content, tag } from './markup.ts';
import { COLOUR, type LegendEntry, path, plotContent } from './plot.ts';

interface FigureParts {
  title: string;
  caption: string;
  warning: string | undefined;
  x: { title: string; ticks: Tick[]; isCategorical: boolean };
  y: { title: string; ticks: Tick[] };
  /** The plot's width, in pixels. */
  width: number;
  marks: Content;
  /** Each legend starts on a new line. */
  legends: LegendEntry[][];
}

export const PLOT_HEIGHT = 220;
const FONT = { 'font-family': 'Helvetica, Arial, sans-serif', 'font-size': 13, fill: COLOUR.ink };
const CENTRED = { 'text-anchor': 'middle', fill: COLOUR.muted };
const [EDGE, RIGHT_MARGIN, LINE_HEIGHT, SAMPLE_WIDTH] = [8, 14, 17, 42];
/** Characters that XML cannot hold, even escaped. */
const NOT_XML = /[\p{Cc}\p{Cs}\uFFFE\uFFFF]/gu;

/** Returns how much of a figure's width is not its plot. */
export function marginsOf(yTicks: Tick[]): number {
  return Math.ceil(EDGE + 6 + Math.max(...yTicks.map(({ label }) => textWidth(label)))) + RIGHT_MARGIN;
}

/** Returns an SVG document that can be saved by itself: titles, plot, axis and legends, from top to bottom. */
export function figureSvg({ title, caption, warning, x, y, width, marks, legends }: FigureParts): string {
  const outer = width + marginsOf(y.ticks);
  const left = outer - width - RIGHT_MARGIN;
  const parts: Content[] = [];
  let top = EDGE;
  const addParagraph = (text: string, style: Attributes, spaceAfter = 0, size?: number): void => {
    const lines = wrap(text, outer - 2 * EDGE, size);
    parts.push(textLines(lines, EDGE, top, style));
    top += lines.length * LINE_HEIGHT + spaceAfter;
  };
  // Bold letters take the room of a larger size.
  addParagraph(title, { 'font-size': 15, 'font-weight': 'bold' }, 2, 17.1);
  addParagraph(caption, {});
  addParagraph(warning ? `(${warning})` : '', { 'font-size': 12, fill: COLOUR.alarm }, 6, 12);
  addParagraph(y.title, { fill: COLOUR.muted }, 12);

  const content = plotContent({ xTicks: [], yTicks: y.ticks, marks });
  parts.push(tag('svg', { x: left, y: top, width, height: PLOT_HEIGHT, overflow: 'visible' }, content));
  top += PLOT_HEIGHT;

  const ticks = legibleTicks(x, width);
  for (const { place, lines } of ticks) {
    const at = Number((left + place * width).toFixed(1));
    parts.push(path(`M${at} ${top}v4`, { stroke: COLOUR.axis }), textLines(lines, at, top + 4, CENTRED));
  }
  top += 6 + LINE_HEIGHT * Math.max(0, ...ticks.map(({ lines }) => lines.length));
  const xTitle = wrap(x.title, width);
  parts.push(textLines(xTitle, left + width / 2, top, CENTRED));
  top += xTitle.length * LINE_HEIGHT + 6;

  for (const entries of legends) {
    const { content, bottom } = layOutLegend(entries, top, outer);
    parts.push(content);
    top = bottom;
  }
  const size = { width: outer, height: top + EDGE };
  const root = { xmlns: 'http://www.w3.org/2000/svg', role: 'img', ...size, viewBox: `0 0 ${outer} ${size.height}` };
  const name = tag('title', {}, [title, caption, warning].filter(Boolean).join('; '));
  const svg = tag('svg', { ...root, ...FONT }, name, tag('rect', { ...size, fill: '#fff' }), parts);
  return svg.source.replace(NOT_XML, '\uFFFD');
}

function textLines(lines: string[], x: number, top: number, style: Attributes = {}): Content {
  return lines.map((line, index) =>
    tag('text', { x, y: top + FONT['font-size'] + index * LINE_HEIGHT, ...style }, line),
  );
}

/** Wraps the names of categories, and leaves out a number that would touch the one before it. */
function legibleTicks({ ticks, isCategorical }: FigureParts['x'], width: number): { place: number; lines: string[] }[] {
  let taken = -Infinity;
  return ticks.flatMap(({ place, label }) => {
    if (isCategorical && Number.isNaN(Number(label))) return { place, lines: wrap(label, width / ticks.length - 4) };
    const half = textWidth(label) / 2 + 2;
    if (place * width - half < taken) return [];
    taken = place * width + half;
    return { place, lines: [label] };
  });
}

function layOutLegend(entries: LegendEntry[], start: number, outer: number): { content: Content; bottom: number } {
  let [left, top, bottom] = [EDGE, start, start];
  const content = entries.map(([sample, meaning]) => {
    const lines = wrap(meaning, outer - 2 * EDGE - SAMPLE_WIDTH);
    const width = SAMPLE_WIDTH + Math.ceil(Math.max(0, ...lines.map((line) => textWidth(line))));
    if (left > EDGE && left + width > outer - EDGE) [left, top] = [EDGE, bottom];
    const drawn = tag('g', { transform: `translate(${left} ${top})` }, [
      tag('g', { transform: 'translate(18 9)' }, sample),
      textLines(lines, SAMPLE_WIDTH, 0),
    ]);
    left += width + 10;
    bottom = Math.max(bottom, top + lines.length * LINE_HEIGHT + 3);
    return drawn;
  });
  return { content, bottom };
}

/** Estimates a text's pixels in a wide font, since a saved figure is shown in whatever font its reader has. */
export function textWidth(text: string, size = FONT['font-size']): number {
  let width = 0;
  for (const character of text) {
    if (/[ijlrtfI .,:;'()/]/.test(character)) width += 0.37;
    else if (/[mwMW%\u2e80-\u{10ffff}]/u.test(character)) width += 1;
    else width += /[A-Z]/.test(character) ? 0.72 : 0.63;
  }
  return width * size;
}

/** SVG does not wrap text. This breaks it between words, or within a word that is too long for a line. */
function wrap(text: string, width: number, size?: number): string[] {
  const lines: string[] = [];
  for (const word of text.split(/\s+/).filter(Boolean)) {
    const pieces = textWidth(word, size) > width ? [...word] : [word];
    for (const [index, piece] of pieces.entries()) {
      const joined = `${lines.at(-1)}${index === 0 ? ' ' : ''}${piece}`;
      if (lines.length > 0 && textWidth(joined, size) <= width) lines[lines.length - 1] = joined;
      else lines.push(piece);
    }
  }
  return lines;
}
