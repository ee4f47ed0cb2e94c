import { plural } from '../../../lib/model/units.ts';
import { formatNumber } from '../../backtest/report/chart/format.ts';
import { type Label, namesIn, type Quantities } from './labels.ts';
import type { Labels } from './result.ts';
import type { Stats } from './stats.ts';
import type { Failure, Summary } from './summary.ts';

export function titleOf(name: string, quantities: Quantities): string {
  return quantities[name]?.title ?? name;
}

export function withUnit(text: string, unit: string | undefined): string {
  return unit ? `${text} (${unit})` : text;
}

/** "Content size (MB)", or "Response time + Download time (ms)". */
export function headingOf(names: readonly string[], quantities: Quantities): string {
  const units = new Set(names.flatMap((name) => quantities[name]?.unit ?? []));
  return withUnit(names.map((name) => titleOf(name, quantities)).join(' + '), [...units].join(', '));
}

/** "Build: nginx, Content size: 5 MB". */
export function labelsWords(labels: Labels, quantities: Quantities): string {
  return namesIn([labels], quantities)
    .map((name) => `${titleOf(name, quantities)}: ${valueWords(labels[name] ?? '', quantities[name]?.unit)}`)
    .join(', ');
}

/** "nginx, 5 MB". A bare number keeps its title, without which it would say nothing. */
export function shortWords(labels: Labels, quantities: Quantities): string {
  const parts = Object.entries(labels).map(([name, value]) => {
    const unit = quantities[name]?.unit;
    return typeof value === 'number' && !unit ? `${titleOf(name, quantities)}: ${value}` : valueWords(value, unit);
  });
  return parts.join(', ');
}

function valueWords(value: Label, unit: string | undefined): string {
  return unit && typeof value === 'number' ? `${value} ${unit}` : String(value);
}

/** The mean, and half of its interval. */
export function meanWords({ mean, ci95 }: Stats): string {
  return ci95 ? `${formatNumber(mean)} ±${formatNumber(Number((ci95[1] - mean).toPrecision(2)))}` : formatNumber(mean);
}

export function runsWords({ runs, began, ended }: Summary): string {
  const failed = runs.failed > 0 ? `, ${runs.failed} failed` : '';
  return `${runs.done} of ${plural(runs.planned, 'run')} done${failed}, in ${durationWords(ended - began)}`;
}

export function failureWords({ number, repetition, condition, error }: Failure, quantities: Quantities): string {
  const which = [labelsWords(condition, quantities), repetition === 0 ? 'warm-up' : `repetition ${repetition}`];
  return `Run ${number} (${which.filter(Boolean).join('; ')}): ${error}`;
}

function durationWords(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  const minutes = Math.round(seconds / 60);
  return minutes < 120 ? `${minutes} min` : `${Math.floor(minutes / 60)} h ${minutes % 60} min`;
}
