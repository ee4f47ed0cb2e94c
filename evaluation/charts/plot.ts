import { line } from 'd3-shape';
import type { Tick } from './axis.ts';
import { type Attributes, type Content, html, type Markup, tag } from './markup.ts';

/** A place on each axis, from 0 to 1. */
export type Position = [x: number, y: number];

/** A part of the horizontal axis. */
export interface Extent {
  left: number;
  right: number;
}

/** The sample is drawn around its origin, within 36 by 14 pixels. */
export type LegendEntry = [sample: Content, meaning: string];

interface PlotContent {
  xTicks: Tick[];
  yTicks: Tick[];
  /** From `curve`, `steps` and `bars`. They stretch with the plot, and are cut off at its edges. */
  shapes?: Content;
  /** From `label`, `pin`, `rule` and `rectangle`. They do not stretch, so they stay legible on a phone. */
  marks?: Content;
}

export const COLOUR = { ink: '#1c2228', muted: '#525c66', axis: '#8b949e', grid: '#e9ecef', alarm: '#b3261e' };
/** Keeps a label legible on top of lines. */
export const HALO: Attributes = { stroke: '#fff', 'stroke-width': 3, 'paint-order': 'stroke' };
/** Shapes are drawn on a square with this side. */
const SIDE = 1000;
const STROKED = { fill: 'none', 'vector-effect': 'non-scaling-stroke' };

/** Returns a plot as wide as the page and `height` pixels high. `description` is for screen readers. */
export function plot(description: string, height: number, content: PlotContent): Markup {
  const frame = { role: 'img', 'aria-label': description, width: '100%', height, overflow: 'visible', 'font-size': 11 };
  const style = content.xTicks.some((tick) => tick.label) ? 'padding-bottom:20px' : undefined;
  return tag('div', { class: 'plot', style }, tag('svg', frame, plotContent(content)));
}

/** Fills the `svg` around it, and puts the ticks' labels just outside. */
export function plotContent({ xTicks, yTicks, shapes, marks }: PlotContent): Content {
  const labels = [
    xTicks.map((tick) => tick.label && label([tick.place, 0], tick.label, { dy: 15, 'text-anchor': 'middle' })),
    yTicks.map((tick) => label([0, tick.place], tick.label, { dx: -6, dy: 4, 'text-anchor': 'end' })),
  ];
  return [
    xTicks.map(({ place }) => rule([place, 0], [place, 1], { stroke: COLOUR.grid })),
    yTicks.map(({ place }) => rule([0, place], [1, place], { stroke: COLOUR.grid })),
    shapes && tag('svg', { viewBox: `0 0 ${SIDE} ${SIDE}`, preserveAspectRatio: 'none' }, shapes),
    rule([0, 0], [1, 0], { stroke: COLOUR.axis }),
    tag('g', { fill: COLOUR.muted }, labels, marks),
  ];
}

export function path(d: string, style: Attributes): Markup {
  return tag('path', { d, ...style });
}

/** Returns the data of a path through the positions, on a plot of this size. */
export function polyline(positions: Position[], width: number, height: number): string {
  return line().digits(1)(positions.map(([x, y]) => [x * width, fromTop(y) * height])) ?? '';
}

export function curve(positions: Position[], style: Attributes): Content {
  return positions.length > 0 && path(polyline(positions, SIDE, SIDE), { ...STROKED, ...style });
}

/** Draws a staircase that breaks wherever a step does not touch the one before. */
export function steps<Step extends Extent>(all: Step[], levelOf: (step: Step) => number, style: Attributes): Content {
  const parts = all.map((step, index) => {
    const start = all[index - 1]?.right === step.left ? 'V' : `M${across(step.left)} `;
    return `${start}${down(levelOf(step))}H${across(step.right)}`;
  });
  return all.length > 0 && path(parts.join(''), { ...STROKED, ...style });
}

/** Draws all the bars as one path, so that no seams show between neighbours. */
export function bars<Bar extends Extent>(all: Bar[], endsOf: (bar: Bar) => number[], style: Attributes): Content {
  const parts = all.map((bar) => {
    const [bottom, top] = endsOf(bar).map(down);
    return `M${across(bar.left)} ${bottom}V${top}H${across(bar.right)}V${bottom}z`;
  });
  return all.length > 0 && path(parts.join(''), style);
}

export function label(at: Position, text: string, attributes: Attributes): Markup {
  return tag('text', { ...percentages(at), ...attributes }, text);
}

/** Centres a drawing, given in pixels around its origin, on a position. */
export function pin(at: Position, drawing: Content): Markup {
  return tag('svg', { ...percentages(at), overflow: 'visible' }, drawing);
}

export function rule(from: Position, to: Position, attributes: Attributes): Markup {
  const [start, end] = [percentages(from), percentages(to)];
  return tag('line', { x1: start.x, y1: start.y, x2: end.x, y2: end.y, ...attributes });
}

/** Unlike `bars`, this is not stretched, so a pattern in it keeps its angles. */
export function rectangle({ left, right }: Extent, from: number, to: number, attributes: Attributes): Markup {
  const size = { width: percent(right - left), height: percent(Math.abs(to - from)) };
  return tag('rect', { ...percentages([left, Math.max(from, to)]), ...size, ...attributes });
}

export function legend(entries: (LegendEntry | false)[]): Markup {
  const frame = { width: 36, height: 14, viewBox: '-18 -7 36 14', 'aria-hidden': 'true' };
  const items = entries.map((entry) => entry && html`<li>${tag('svg', frame, entry[0])}${entry[1]}</li>`);
  return html`<ul class="legend">${items}</ul>`;
}

export const lineSample = (style: Attributes): Markup => path('M-18 0H18', style);
export const areaSample = (style: Attributes): Markup => path('M-14 -7h28v14h-28z', style);

const percent = (share: number): string => `${Number((share * 100).toFixed(2))}%`;
const percentages = ([x, y]: Position): Attributes => ({ x: percent(x), y: percent(1 - y) });
/** Limited, because browsers drop a path that strays too far outside the plot. */
const fromTop = (place: number): number => 1 - Math.min(place, 100);
const across = (place: number): number => Number((place * SIDE).toFixed(1));
const down = (place: number): number => Math.round(fromTop(place) * SIDE);
