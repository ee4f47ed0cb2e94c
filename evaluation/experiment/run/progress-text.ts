import { QUANTITIES } from '../kinds/quantities.ts';
import type { Labels } from '../results/result.ts';

function labelText([name, value]: [string, string | number]): string {
  if (typeof value === 'string') return value;
  if (name === 'batch') return `batch ${value}`;
  return `${value} ${QUANTITIES[name]?.unit ?? (value === 1 ? name.replace(/s$/, '') : name)}`;
}

/** Such as "nginx, 5 MB, pulled" or "flask, 1 MB, 30 clients". */
export function conditionText(condition: Labels): string {
  return Object.entries(condition).map(labelText).join(', ');
}

export function timeLeftText(seconds: number): string {
  const minutes = Math.round(seconds / 60);
  if (seconds < 100) return `${seconds} s left`;
  return minutes < 100 ? `${minutes} min left` : `${Math.floor(minutes / 60)} h ${minutes % 60} min left`;
}
