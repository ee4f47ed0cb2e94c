import { formatNumber } from '../../charts/format.ts';
import { hasFailed, type PanelGroup, panelGroups } from './panels.ts';
import { failureText, headingOf, meanText, runsText, shortLabelsText } from './quantities.ts';
import { EMULATION_NOTE, type FigureSpec, type Quantities } from './result.ts';
import type { Point, Stats, Summary } from './summary.ts';

const MAX_LINES = 30;
const MAX_COLUMNS = 16;
const WIDTH = 110;
const MAX_OF_A_KIND = 2;

/** Returns the text for a terminal: what went wrong, then the means of as many figures as fit. */
export function summaryText(summary: Summary, figures: FigureSpec[]): string {
  const { name, interrupted, failures, warnings, notes, points, quantities } = summary;
  const failed = failures.map((failure) => failureText(failure, quantities));
  const lines = [
    `${name}: ${runsText(summary)}.${interrupted ? ' Interrupted.' : ''}`,
    ...firstFew('Failed', failed),
    ...firstFew('Warning', warnings),
    ...firstFew('Note', notes),
  ];
  // Bars and boxes of one metric have the same means.
  const distinct = new Map(figures.map((spec) => [JSON.stringify([spec.metrics, spec.x]), spec]));
  const groups = [...distinct.values()].flatMap((spec) => panelGroups(spec, points, quantities));
  const tables = groups.filter((group) => !isTimeSeries(group, quantities)).map((group) => tableOf(group, quantities));
  let whole = tables.length === groups.length;
  for (const [index, table] of tables.entries()) {
    const room = MAX_LINES - lines.length - 3;
    if (table.length > room) whole = false;
    if (table.length <= room || index === 0) lines.push('', ...table.slice(0, room));
  }
  const shows = (sign: RegExp): boolean => tables.flat().some((line) => sign.test(line) && lines.includes(line));
  const key = [
    tables.length > 0 && 'Figures are means over runs.',
    shows(/±\d/) && '± is the 95% interval.',
    shows(/\d\*/) && '* Some runs failed.',
    !whole && 'The rest is in report.html.',
  ].filter(Boolean);
  if (key.length > 0) lines.push('', key.join(' '));
  // Errors quote what instances print, which must not be able to steer the terminal.
  return lines.map((line) => line.replace(/\p{Cc}/gu, ' ')).join('\n');
}

function isTimeSeries({ spec, xs }: PanelGroup, quantities: Quantities): boolean {
  return xs.length > MAX_COLUMNS || (spec.kind === 'lines' && quantities[spec.x]?.unit === 's');
}

function firstFew(kind: string, texts: string[]): string[] {
  const more = texts.length - MAX_OF_A_KIND;
  return texts.slice(0, MAX_OF_A_KIND).map((text, index) => {
    const short = text.length > 2 * WIDTH ? `${text.slice(0, 2 * WIDTH)}…` : text;
    return `${kind}: ${short}${more > 0 && index === MAX_OF_A_KIND - 1 ? ` (and ${more} more)` : ''}`;
  });
}

function tableOf({ spec, emulated, xs, panels }: PanelGroup, quantities: Quantities): string[] {
  const linesWith = (words: (stats: Stats) => string): string[] => {
    const cell = (point: Point | undefined): string => {
      if (!point || hasFailed(point)) return point ? 'failed' : '-';
      const parts = spec.metrics.map((metric) => (point.metrics[metric] ? words(point.metrics[metric]) : '-'));
      return parts.join(' + ') + (point.failed > 0 ? '*' : '');
    };
    const rows = panels.flatMap((panel) =>
      panel.series.map(({ labels, points, allFailed }) => [
        `  ${shortLabelsText({ ...panel.labels, ...labels }, quantities)}`,
        ...(allFailed ? ['failed'] : xs.map((x) => cell(points.get(x)))),
      ]),
    );
    return aligned([[`  ${headingOf([spec.x], quantities)}`, ...xs.map(String)], ...rows]);
  };
  const full = linesWith(meanText);
  const fits = spec.metrics.length === 1 && full.every((line) => line.length <= WIDTH);
  return [
    headingOf(spec.metrics, quantities) + (emulated ? `: ${EMULATION_NOTE}` : ''),
    ...(fits ? full : linesWith(({ mean }) => formatNumber(mean))),
  ];
}

function aligned(rows: string[][]): string[] {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows.map((row) =>
    row.map((cell, column) => (column === 0 ? cell.padEnd(widthOf(0)) : cell.padStart(widthOf(column)))).join('  '),
  );
}
