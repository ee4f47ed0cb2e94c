import { type Markup, tag } from './markup.ts';
import { seriesStyle } from './series-style.ts';

const TILE = 8;
const [LEVEL, UPRIGHT, DOT] = ['M0 4h8', 'M4 0v8', 'M3.5 4a.5 .5 0 1 0 1 0a.5 .5 0 1 0 -1 0'];
const HATCHES: [lines: string, angle: number][] = [
  ['', 0],
  [LEVEL, -45],
  [DOT, 45],
  [LEVEL + UPRIGHT, 45],
  [LEVEL, 45],
  [LEVEL, 0],
  [UPRIGHT, 0],
  [LEVEL + UPRIGHT, 0],
  ['M0 1h8M0 4h8', 45],
  ['M0 1h8M0 4h8', -45],
  ['M0 6L4 2L8 6', 0],
  ['M1.5 4a2.5 2.5 0 1 0 5 0a2.5 2.5 0 1 0 -5 0', 0],
];

/** A fill that tells a series apart without its colour. `strength` runs from 0, white, to 1, the full colour. */
export function hatching(id: string, series: number, strength: number): Markup {
  const [lines, angle] = HATCHES[series % HATCHES.length] ?? ['', 0];
  const { colour } = seriesStyle(series);
  const tile = { width: TILE, height: TILE };
  return tag(
    'pattern',
    { id, ...tile, patternUnits: 'userSpaceOnUse', patternTransform: `rotate(${angle}) scale(.8)` },
    tag('rect', { x: -1, y: -1, width: TILE + 2, height: TILE + 2, fill: lightened(colour, strength) }),
    lines && tag('path', { d: lines, fill: 'none', stroke: strength > 0.5 ? '#fff' : colour, 'stroke-width': 1.3 }),
  );
}

function lightened(colour: string, strength: number): string {
  return colour.replace(/[0-9a-f]{2}/g, (channel) =>
    Math.round(255 - (255 - Number.parseInt(channel, 16)) * strength)
      .toString(16)
      .padStart(2, '0'),
  );
}
