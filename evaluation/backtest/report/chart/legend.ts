import { type Attributes, type Content, type Markup, tag } from './markup.ts';

/** A sample is drawn around its origin, within 36 by 14 pixels. */
export type LegendEntry = [sample: Content, meaning: string];

export function legend(entries: (LegendEntry | false)[]): Markup {
  const frame = { width: 36, height: 14, viewBox: '-18 -7 36 14', 'aria-hidden': 'true' };
  const items = entries.map((entry) => entry && tag('li', {}, tag('svg', frame, entry[0]), entry[1]));
  return tag('ul', { class: 'legend' }, items);
}

export function lineSample(style: Attributes): Markup {
  return tag('path', { d: 'M-18 0H18', ...style });
}

export function areaSample(style: Attributes): Markup {
  return tag('path', { d: 'M-10 -6h28v12h-28z', ...style });
}
