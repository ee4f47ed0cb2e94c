import { type Attributes, type Content, type Markup, tag } from './markup.ts';
import type { Tick } from './scale.ts';

/** Places on the two axes. */
export type Position = readonly [x: number, y: number];

export interface Plot {
  /** What it shows, for a screen reader. */
  description: string;
  /** In pixels. The width is the page's. */
  height: number;
  xTicks: Tick[];
  yTicks: Tick[];
  /** Stretched with the plot and cut off at its edges: see `shapes.ts`. */
  shapes: Content;
  /** Of fixed size, so that they can be read on a phone: see `label` and `pin`. */
  marks?: Content;
}

/** Shapes are drawn on a square of this side. */
export const SIDE = 1000;

export function plot({ description, height, ...drawing }: Plot): Markup {
  const svg = tag(
    'svg',
    { role: 'img', 'aria-label': description, width: '100%', height, overflow: 'visible', 'font-size': 11 },
    plotContent(drawing),
  );
  const room = drawing.xTicks.some((tick) => tick.label) ? 'padding-bottom:20px' : undefined;
  return tag('div', { class: 'plot', style: room }, svg);
}

/** Fills the `svg` around it, and puts the ticks' labels just outside. */
export function plotContent({ xTicks, yTicks, shapes, marks }: Omit<Plot, 'description' | 'height'>): Content {
  const grid = [
    xTicks.map(({ place }) => rule([place, 0], [place, 1], { stroke: '#e9ecef' })),
    yTicks.map(({ place }) => rule([0, place], [1, place], { stroke: '#e9ecef' })),
  ];
  const labels = [
    xTicks.map((tick) => tick.label && label([tick.place, 0], tick.label, { dy: 15, 'text-anchor': 'middle' })),
    yTicks.map((tick) => label([0, tick.place], tick.label, { dx: -6, dy: 4, 'text-anchor': 'end' })),
  ];
  return [
    grid,
    shapes && tag('svg', { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: 'none' }, shapes),
    rule([0, 0], [1, 0], { stroke: '#8b949e' }),
    tag('g', { fill: '#525c66' }, labels, marks),
  ];
}

export function label(point: Position, text: string, attributes: Attributes = {}): Markup {
  return tag('text', { ...position(point), ...attributes }, text);
}

/** Keeps a label legible on top of lines. */
export const HALO: Attributes = { stroke: '#fff', 'stroke-width': 3, 'paint-order': 'stroke' };

/** Puts a drawing in pixels, centred on its origin, at a point. */
export function pin(point: Position, drawing: Content): Markup {
  return tag('svg', { ...position(point), overflow: 'visible' }, drawing);
}

export function rule(from: Position, to: Position, attributes: Attributes): Markup {
  const [start, end] = [position(from), position(to)];
  return tag('line', { x1: start.x, y1: start.y, x2: end.x, y2: end.y, ...attributes });
}

/** Between two corners. Unlike a shape it is not stretched, so a pattern in it keeps its angles. */
export function rectangle([left, bottom]: Position, [right, top]: Position, attributes: Attributes): Markup {
  const size = { width: percent(Math.abs(right - left)), height: percent(Math.abs(top - bottom)) };
  return tag('rect', { ...position([Math.min(left, right), Math.max(top, bottom)]), ...size, ...attributes });
}

function position([x, y]: Position): { x: string; y: string } {
  return { x: percent(x), y: percent(1 - y) };
}

function percent(share: number): string {
  return `${Number((share * 100).toFixed(2))}%`;
}
