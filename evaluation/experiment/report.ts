import { stringify } from 'yaml';
import { formatSize, plural } from '../../lib/model/units.ts';
import { formatNumber, formatTime } from '../charts/format.ts';
import { type Content, html, tag } from '../charts/markup.ts';
import { aside, list, page, table } from '../charts/page.ts';
import { type Figure, figureGroups, USUAL_WIDTH } from './report/figures.ts';
import type { FigureData } from './report/marks.ts';
import { constantLabels, hasFailed } from './results/panels.ts';
import { failureText, headingOf, labelsText, meanText, runsText, titleOf } from './results/quantities.ts';
import { EMULATION_NOTE, type FigureSpec } from './results/result.ts';
import type { Point, SampledPoint, Stats, Summary } from './results/summary.ts';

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
tr > *, thead th { padding: .25rem .7rem .25rem 0; border-bottom: 1px solid #e3e7eb; font-size: .87rem;
  }
tbody th { font-weight: normal; vertical-align: top; }
.numbers td { white-space: nowrap; }
.facts tr > * { text-align: left; vertical-align: top; }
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
const STATISTICS = ['Mean ±95%', 'Runs', 'Failed', 'SD', 'Min', 'Q1', 'Median', 'Q3', 'Max'];
/** A longer table has only the means, and leaves the rest to summary.json. */
const MAX_FULL_ROWS = 200;
/** The rest of a notice's lines are folded away. */
const MAX_NOTICE_LINES = 8;

export function reportHtml(summary: Summary, specs: FigureSpec[], points: SampledPoint[]): string {
  const groups = figureGroups(specs, points, summary.quantities);
  const empty = specs.filter((spec) => !groups.some((group) => group.spec === spec)).map((spec) => spec.title);
  return page(`Experiment: ${summary.name}`, STYLE, [
    overview(summary),
    groups.map(({ spec, emulated, figures }, index) => [
      spec.title !== groups[index - 1]?.spec.title && html`<h2>${spec.title}</h2>`,
      emulated && aside(`These were ${EMULATION_NOTE}.`),
      html`<div class="figures">${figures.map(figure)}</div>`,
    ]),
    empty.length > 0 && aside(`Nothing was measured for: ${[...new Set(empty)].join('; ')}.`),
    method(summary),
  ]);
}

/** Says what ran, and all that a reader must know before trusting a figure. */
function overview(summary: Summary): Content {
  const { began, quick, interrupted, runs, failures, warnings, notes, points, quantities } = summary;
  const constant = labelsText(constantLabels(points, quantities), quantities);
  const left = runs.planned - runs.done - runs.failed;
  const unstarted = left > 0 ? `${plural(left, 'run')} never started. ` : '';
  const failed = failures.map((failure) => failureText(failure, quantities));
  const quickNote = quick ? ['A quick run checks the set-up; it is too short for conclusions.'] : [];
  return [
    html`<p>${runsText(summary)}, from ${formatTime(began)} UTC. ${constant && `Throughout: ${constant}.`}</p>`,
    interrupted
      ? notice('Interrupted', [`${unstarted}The figures show what was measured until then.`])
      : left > 0 && notice('Unfinished', [`This was written with ${plural(left, 'run')} to go.`]),
    notice(plural(failed.length, 'failed run'), failed),
    notice(plural(warnings.length, 'warning'), warnings),
    notice('Notes', [...quickNote, ...notes], 'note'),
  ];
}

function notice(heading: string, texts: string[], kind = 'trouble'): Content {
  const [first, rest] = [texts.slice(0, MAX_NOTICE_LINES), texts.slice(MAX_NOTICE_LINES)];
  const more = rest.length > 0 && html`<details><summary>${rest.length} more</summary>${list(rest)}</details>`;
  return texts.length > 0 && html`<section class="notice ${kind}"><b>${heading}</b>${list(first)}${more}</section>`;
}

function figure({ name, svg, width, data }: Figure): Content {
  const href = `data:image/svg+xml;base64,${Buffer.from(svg).toString('base64')}`;
  const numbers = data.xs.length * data.series.length > MAX_FULL_ROWS ? meansTable(data) : statisticsTable(data);
  const content = html`<div class="scroll">${{ source: svg }}</div>
    <figcaption><a href="${href}" download="${name}.svg">Save as SVG</a>
    <details><summary>Numbers</summary>${numbers}</details></figcaption>`;
  return tag('figure', { class: width > 1.15 * USUAL_WIDTH ? 'wide' : undefined }, content);
}

function statisticsTable({ spec, series, quantities }: FigureData): Content {
  const rows = series.flatMap(({ name, points, allFailed }) => {
    if (allFailed) return [[name, '', 'failed', '0', 'all']];
    return [...points].flatMap(([x, { metrics, failed }]) =>
      spec.metrics.map((metric) => {
        const title = [name, spec.metrics.length > 1 && titleOf(metric, quantities)].filter(Boolean).join(': ');
        return [title, x, ...statisticsCells(metrics[metric], failed)];
      }),
    );
  });
  return table('numbers', [headingOf(spec.metrics, quantities), headingOf([spec.x], quantities), ...STATISTICS], rows);
}

function statisticsCells(stats: Stats | undefined, failed: number): Content[] {
  if (!stats) return [failed > 0 && 'failed', 0, failed];
  const rest = [stats.n, failed, stats.sd, stats.min, stats.q1, stats.median, stats.q3, stats.max];
  return [meanText(stats), ...rest.map((value) => value !== null && formatNumber(value))];
}

function meansTable({ spec, series, xs, quantities }: FigureData): Content {
  const cell = (point: Point | undefined, allFailed: boolean): string => {
    if (allFailed || (point && hasFailed(point))) return 'failed';
    const parts = spec.metrics.flatMap((metric) => point?.metrics[metric] ?? []);
    return parts.map(meanText).join(' + ');
  };
  const rows = xs.map((x) => [x, ...series.map(({ points, allFailed }) => cell(points.get(x), allFailed))]);
  const headings = series.map(({ name }) => `${name} mean ±95%`.trim());
  return table('numbers', [headingOf([spec.x], quantities), ...headings], rows);
}

function method({ seed, versions, hosts, images, scenario, quantities }: Summary): Content {
  const hostRows = hosts.map(({ name, architecture, cpus, memory, runtimes, version }) => {
    return [name, `${architecture}, ${cpus} CPU, ${formatSize(memory)}`, runtimes.join(', '), version];
  });
  const imageRows = images.map(({ build, size, reference, bytes }) => {
    return [build, size, bytes && formatNumber(bytes / 1e6), reference];
  });
  return html`<h2>Method and provenance</h2>
    <p>Each run gives one value for each point, and statistics are taken over those values.
    Warm-ups and failed runs are in samples.csv, but in no statistic.
    An interval is the 95% confidence interval of the mean, by Student’s t; a single run has none.
    A box spans the quartiles, and its whiskers reach the furthest runs within 1.5 times its height.</p>
    <p>Seed: ${seed}.</p>
    ${table('facts', ['Software', 'Version'], Object.entries(versions))}
    ${table('facts', ['Host', 'Machine', 'Runtimes', 'Agent'], hostRows)}
    ${table('facts', ['Build', headingOf(['size'], quantities), 'Image (MB)', 'Reference'], imageRows)}
    <h3>Scenario</h3><pre>${stringify(scenario, { aliasDuplicateObjects: false })}</pre>`;
}
