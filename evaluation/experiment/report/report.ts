import { type Content, tag } from '../../backtest/report/chart/markup.ts';
import { styledPage } from '../../backtest/report/chart/page.ts';
import { EMULATION_NOTE, type FigureSpec } from '../results/result.ts';
import type { SampledPoint, Summary } from '../results/summary.ts';
import { type Figure, type FigureGroup, figureGroups, USUAL_WIDTH } from './figures.ts';
import { method } from './method.ts';
import { numbers } from './numbers.ts';
import { outcome } from './outcome.ts';

const STYLE = `
body { max-width: 84rem; }
p, h2 { overflow-wrap: anywhere; }
p, .notice, .facts, pre { max-width: 60rem; box-sizing: border-box; }
.notice { margin: .7rem 0; padding: .45rem .8rem; border-left: 4px solid #8b949e; background: #f3f5f7; }
.notice ul { margin: .2rem 0; padding-left: 1.1rem; }
.trouble { border-color: #b3261e; background: #fdf2f0; }
.figures { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(100%, 25rem), 1fr)); gap: 0 1.2rem; }
.figures figure { min-width: 0; }
.figures .scroll > svg { display: block; width: 100%; height: auto; max-width: 36rem; }
.figures .wide { grid-column: 1 / -1; width: fit-content; max-width: 100%; }
.figures .wide .scroll > svg { width: auto; max-width: none; }
figcaption { position: relative; margin: 0 .5rem; font-size: .87rem; }
figcaption a { position: absolute; right: 0; padding: .3rem 0; }
summary { width: fit-content; padding: .3rem 0; cursor: pointer; color: #525c66; }
details .scroll { max-height: 24rem; overflow: auto; }
.numbers, .facts { display: table; }
:is(.numbers, .facts) thead { display: table-header-group; }
:is(.numbers, .facts) tbody { display: table-row-group; }
:is(.numbers, .facts) tr { display: table-row; }
:is(.numbers, .facts) tr > * { padding: .25rem .7rem .25rem 0; border-bottom: 1px solid #e3e7eb; font-size: .87rem;
  font-weight: revert; }
.numbers td + td { white-space: nowrap; }
.facts tr > *, .numbers td:first-child { text-align: left; vertical-align: top; }
.facts td:last-child { overflow-wrap: anywhere; }
pre { padding: .7rem; background: #f3f5f7; font-size: .8rem; white-space: pre-wrap; overflow-wrap: anywhere; }
@media print {
  .figures { grid-template-columns: 1fr 1fr; }
  .figures .wide .scroll > svg { max-width: 100%; }
  figcaption a, figcaption details:not([open]) { display: none; }
  details .scroll { max-height: none; }
  .notice details::details-content { content-visibility: visible; }
}
`;

/** One HTML document, with no script and nothing to fetch. */
export function reportHtml(summary: Summary, specs: FigureSpec[], points: SampledPoint[]): string {
  const groups = figureGroups(specs, points, summary.quantities);
  const empty = specs.filter((spec) => !groups.some((group) => group.spec === spec)).map((spec) => spec.title);
  return styledPage(
    `Experiment: ${summary.name}`,
    STYLE,
    outcome(summary),
    groups.map((group, index) => section(group, groups[index - 1])),
    empty.length > 0 && tag('p', { class: 'aside' }, `Nothing was measured for: ${[...new Set(empty)].join('; ')}.`),
    method(summary),
  );
}

function section({ spec, emulated, figures }: FigureGroup, previous: FigureGroup | undefined): Content {
  return [
    spec.title !== previous?.spec.title && tag('h2', {}, spec.title),
    emulated && tag('p', { class: 'aside' }, `These were ${EMULATION_NOTE}.`),
    tag('div', { class: 'figures' }, figures.map(figure)),
  ];
}

function figure({ name, svg, width, canvas }: Figure): Content {
  const href = `data:image/svg+xml;base64,${Buffer.from(svg).toString('base64')}`;
  return tag(
    'figure',
    { class: width > 1.15 * USUAL_WIDTH ? 'wide' : undefined },
    tag('div', { class: 'scroll' }, { source: svg }),
    tag(
      'figcaption',
      {},
      tag('a', { href, download: `${name}.svg` }, 'Save as SVG'),
      tag('details', {}, tag('summary', {}, 'Numbers'), numbers(canvas)),
    ),
  );
}
