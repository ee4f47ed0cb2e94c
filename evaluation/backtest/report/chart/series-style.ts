import { type Attributes, type Markup, tag } from './markup.ts';

/** Colours after Okabe and Ito. Dashes and shapes tell the same story without colour. */
const STYLES = [
  { colour: '#0072b2', dashes: undefined, shape: 'M-5 0a5 5 0 1 0 10 0a5 5 0 1 0 -10 0' },
  { colour: '#b0548a', dashes: '8 4', shape: 'M-4.5 -4.5h9v9h-9z' },
  { colour: '#008561', dashes: '2 3', shape: 'M0 -6L6 5H-6z' },
  { colour: '#d55e00', dashes: '10 3 2 3', shape: 'M0 -6.5L6.5 0L0 6.5L-6.5 0z' },
  { colour: '#8a7400', dashes: '4 4', shape: 'M0 6L6 -5H-6z' },
  { colour: '#333333', dashes: '14 4', shape: 'M-2 -6h4v4h4v4h-4v4h-4v-4h-4v-4h4z' },
  { colour: '#5b3fb5', dashes: '6 2 2 2 2 2', shape: 'M-5 -6L6 0L-5 6z' },
] as const;

export interface SeriesStyle {
  colour: string;
  line: Attributes;
  marker: Markup;
}

/** Once they run out, colours return with hollow markers and other dashes. */
export function seriesStyle(index: number): SeriesStyle {
  const round = Math.floor(index / STYLES.length);
  const at = (shift: number): (typeof STYLES)[number] => STYLES[(index + shift) % STYLES.length] ?? STYLES[0];
  const { colour } = at(0);
  const paint = round % 2 ? { fill: '#fff', stroke: colour, 'stroke-width': 1.5 } : { fill: colour, stroke: '#fff' };
  return {
    colour,
    line: { stroke: colour, 'stroke-width': 2, 'stroke-dasharray': at(round).dashes },
    marker: tag('path', { d: at(Math.floor(round / 2)).shape, ...paint }),
  };
}
