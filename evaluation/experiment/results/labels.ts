import type { Labels, Quantity } from './result.ts';

export type Label = Labels[string];
export type Quantities = Record<string, Quantity>;

export const EMULATION_NOTE = 'timed under emulation; not comparable with other figures';

const NATURAL = new Intl.Collator('en', { numeric: true });

export function isEmulated(labels: Labels): boolean {
  return labels.timing === 'emulated';
}

/** The same for the same labels, in whatever order they were set. */
export function keyOf(labels: Labels): string {
  return JSON.stringify(Object.entries(labels).sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** In the order of `names`. */
export function pick(labels: Labels, names: readonly string[]): Labels {
  return Object.fromEntries(names.flatMap((name) => (labels[name] === undefined ? [] : [[name, labels[name]]])));
}

/** Every name in use: in the order of the quantities, then those that have none. */
export function namesIn(records: Iterable<object>, quantities: Quantities): string[] {
  const used = new Set<string>();
  for (const record of records) for (const name in record) used.add(name);
  return [...new Set([...Object.keys(quantities).filter((name) => used.has(name)), ...used])];
}

/** Numbers by size and `edge2` before `edge10`, so that nothing depends on the shuffled order of the runs. */
export function compareLabel(a: Label | undefined, b: Label | undefined): number {
  if (a === b) return 0;
  if (a === undefined || b === undefined) return a === undefined ? -1 : 1;
  return typeof a === 'number' && typeof b === 'number' ? a - b : NATURAL.compare(String(a), String(b));
}

export function compareBy(names: readonly string[]): (a: Labels, b: Labels) => number {
  return (a, b) => names.reduce((order, name) => order || compareLabel(a[name], b[name]), 0);
}

/** The combinations of these labels that occur, in order. */
export function combinations(all: readonly Labels[], names: readonly string[]): Labels[] {
  const picked = all.map((labels) => pick(labels, names));
  return [...new Map(picked.map((labels) => [JSON.stringify(labels), labels])).values()].sort(compareBy(names));
}

export function valuesOf(all: readonly Labels[], name: string): Label[] {
  return [...new Set(all.flatMap((labels) => labels[name] ?? []))].sort(compareLabel);
}
