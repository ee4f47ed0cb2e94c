import { scaleLinear } from 'd3-scale';
import { symbol, symbolsFill } from 'd3-shape';
import { type Attributes, type Markup, tag } from './markup.ts';
import { path } from './plot.ts';

// The colours follow Okabe and Ito. Dashes, markers and hatching tell the series apart without colour.
const COLOURS = ['#0072b2', '#b0548a', '#008561', '#d55e00', '#8a7400', '#333333', '#5b3fb5'];
const DASHES = [undefined, '8 4', '2 3', '10 3 2 3', '4 4', '14 4', '6 2 2 2 2 2'];
/** Circle, square, triangle, diamond, star, cross and wye: the plainest come first. */
const MARKERS = [0, 3, 5, 2, 4, 1, 6].map((index) => symbol(symbolsFill[index], 76)() ?? '');

// Hatches are drawn on a tile of 8 by 8 pixels.
const [LEVEL, UPRIGHT, DOUBLE, ZIGZAG] = ['M0 4h8', 'M4 0v8', 'M0 1h8M0 4h8', 'M0 6L4 2L8 6'];
const [DOT, RING] = ['M3.5 4a.5 .5 0 1 0 1 0a.5 .5 0 1 0 -1 0', 'M1.5 4a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0 -5 0'];
const GRID = LEVEL + UPRIGHT;
const HATCHES = ['', LEVEL, DOT, GRID, LEVEL, LEVEL, UPRIGHT, GRID, DOUBLE, DOUBLE, ZIGZAG, RING];
const HATCH_ANGLES = [0, -45, 45, 45, 45, 0, 0, 0, 45, -45, 0, 0];

export interface SeriesStyle {
  colour: string;
  line: Attributes;
  marker: Markup;
}

const cycle = <Item>(items: Item[], index: number): Item => items[index % items.length] as Item;

/** When the colours run out, they are used again with hollow markers and other dashes. */
export function seriesStyle(index: number): SeriesStyle {
  const round = Math.floor(index / COLOURS.length);
  const colour = cycle(COLOURS, index);
  const paint = round % 2 ? { fill: '#fff', stroke: colour, 'stroke-width': 1.5 } : { fill: colour, stroke: '#fff' };
  return {
    colour,
    line: { stroke: colour, 'stroke-width': 2, 'stroke-dasharray': cycle(DASHES, index + round) },
    marker: path(cycle(MARKERS, index + Math.floor(round / 2)), paint),
  };
}

/** Defines a series' fill pattern. `strength` runs from 0, white, to 1, the full colour. */
export function hatching(id: string, index: number, strength: number): Markup {
  const colour = cycle(COLOURS, index);
  const patternTransform = `rotate(${cycle(HATCH_ANGLES, index)}) scale(.8)`;
  return tag('pattern', { id, width: 8, height: 8, patternUnits: 'userSpaceOnUse', patternTransform }, [
    path('M-1 -1h10v10h-10z', { fill: scaleLinear(['#fff', colour])(strength) }),
    path(cycle(HATCHES, index), { fill: 'none', stroke: strength > 0.5 ? '#fff' : colour, 'stroke-width': 1.3 }),
  ]);
}
