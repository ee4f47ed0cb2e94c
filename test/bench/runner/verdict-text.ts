import type { Summary, Verdict } from './verdict.ts';

const THREE_DIGITS = new Intl.NumberFormat('en', { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat('en', { maximumFractionDigits: 0 });

function figureText(figure: number): string {
  return (figure < 1000 ? THREE_DIGITS : WHOLE).format(figure);
}

function rowOf({ name, median, least, most, samples }: Summary, ratio?: number): string[] {
  const spread = `${figureText(least)} to ${figureText(most)}`;
  return [name, figureText(median), spread, String(samples.length), ratio === undefined ? '' : figureText(ratio)];
}

function inColumns(rows: string[][]): string[] {
  const widthOf = (column: number): number => Math.max(...rows.map((row) => row[column]?.length ?? 0));
  return rows.map((row) => row.map((cell, column) => cell.padEnd(widthOf(column))).join('  '));
}

export function verdictText({ measure, unit, ours, peers, checks, findings = [] }: Verdict): string {
  const heading = ['', 'median', 'spread', 'n', 'ours / theirs'];
  const table = inColumns([heading, rowOf(ours), ...peers.map((peer) => rowOf(peer, peer.ratio))]);
  const targets = checks.map(
    ({ target, figure, met }) => `${met ? 'Met' : 'MISSED'}: ${target} (${figureText(figure)})`,
  );
  const lines = [...table, ...targets, ...findings];
  return [`${measure}, in ${unit}`, ...lines.map((line) => `  ${line.trimEnd()}`)].join('\n');
}
