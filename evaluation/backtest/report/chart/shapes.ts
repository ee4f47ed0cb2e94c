import { type Attributes, type Markup, tag } from './markup.ts';
import { type Position, SIDE } from './plot.ts';

/** A stretch of the horizontal axis. */
export interface Span {
  left: number;
  right: number;
}

export interface Bar extends Span {
  bottom: number;
  top: number;
}

export function line(points: Position[], style: Attributes): Markup {
  return stroke(points.map(([x, y], index) => `${index ? 'L' : 'M'}${across(x)} ${down(y)}`).join(''), style);
}

/** A staircase that breaks wherever a span does not touch the one before. */
export function steps(levels: (Span & { level: number })[], style: Attributes): Markup {
  const parts = levels.map(({ left, right, level }, index) => {
    const start = levels[index - 1]?.right === left ? 'V' : `M${across(left)} `;
    return `${start}${down(level)}H${across(right)}`;
  });
  return stroke(parts.join(''), style);
}

/** One path for all, so that no seams show between neighbours. */
export function bars(all: Bar[], style: Attributes): Markup | false {
  const parts = all.map(
    ({ left, right, bottom, top }) => `M${across(left)} ${down(bottom)}V${down(top)}H${across(right)}V${down(bottom)}z`,
  );
  return all.length > 0 && tag('path', { d: parts.join(''), ...style });
}

function stroke(d: string, style: Attributes): Markup {
  return tag('path', { d, fill: 'none', 'vector-effect': 'non-scaling-stroke', ...style });
}

function across(place: number): number {
  return Number((place * SIDE).toFixed(1));
}

/** Browsers drop a path that strays too far outside. */
function down(place: number): number {
  return Math.round((1 - Math.min(place, 100)) * SIDE);
}
