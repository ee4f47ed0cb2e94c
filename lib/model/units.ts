export const DAY_MS = 86_400_000;

const BYTES_PER_UNIT: Record<string, number> = { Ki: 2 ** 10, Mi: 2 ** 20, Gi: 2 ** 30, K: 1e3, M: 1e6, G: 1e9 };
const SIZE_UNITS = ['B', 'Ki', 'Mi', 'Gi', 'Ti'];
const SECONDS_PER_UNIT: Record<string, number> = { s: 1, min: 60, h: 3600 };

/** "256Mi" in bytes, or NaN. */
export function memoryBytes(size: string): number {
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?([KMG]i?)B?$/.exec(size) ?? [];
  return Math.round(Number(amount) * (BYTES_PER_UNIT[unit] ?? Number.NaN));
}

/** "0.6 cpu" in millicores, which is the unit of demand for CPU; NaN for anything else. */
export function millicoresIn(capacity: number | string): number {
  const [, cores] = /^(\d+(?:\.\d+)?) ?cpus?$/i.exec(String(capacity)) ?? [];
  return Math.round(Number(cores) * 1000);
}

export function isCpu(capacity: number | string): boolean {
  return typeof capacity === 'string' && !Number.isNaN(millicoresIn(capacity));
}

/** What one instance serves in one interval, given a count, a rate such as "200/s" or CPU; NaN for anything else. */
export function capacityPerInterval(capacity: number | string, intervalSeconds: number): number {
  if (typeof capacity === 'number') return capacity;
  if (isCpu(capacity)) return millicoresIn(capacity);
  const [, amount, unit = ''] = /^(\d+(?:\.\d+)?) ?\/ ?(s|min|h)$/.exec(capacity) ?? [];
  return (Number(amount) * intervalSeconds) / (SECONDS_PER_UNIT[unit] ?? Number.NaN);
}

/** At most two decimals, for reasons and status lines. */
export function formatNumber(value: number): string {
  return String(Number(value.toFixed(2)));
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

/** A share of 1 as a percentage with at most two decimals. */
export function formatPercent(share: number): string {
  return `${formatNumber(share * 100)}%`;
}

// Where there is almost no demand, any forecast is off by many times that demand, and the figure says nothing.
const LARGEST_ERROR = 9.99;

/** A forecast error as a share of demand, in the percentages of `format`. */
export function formatError(share: number, format: (share: number) => string = formatPercent): string {
  return share > LARGEST_ERROR ? `>${format(LARGEST_ERROR)}` : format(share);
}

/** Returns a size in the largest binary unit that it fills: B, Ki, Mi, Gi or Ti. */
export function scaleBytes(bytes: number): [amount: number, unit: string] {
  const power = Math.min(Math.floor(Math.log2(Math.max(bytes, 1)) / 10), SIZE_UNITS.length - 1);
  return [bytes / 1024 ** power, String(SIZE_UNITS[power])];
}

/** Bytes with at most one decimal, such as "1.5Mi". */
export function formatSize(bytes: number): string {
  const [amount, unit] = scaleBytes(bytes);
  return `${Number(amount.toFixed(1))}${unit}`;
}

/** The first `most` names, and a count of the rest: "a, b and 3 more". */
export function formatNames(names: readonly string[], most: number): string {
  const rest = names.length - most;
  return names.slice(0, most).join(', ') + (rest > 0 ? ` and ${rest} more` : '');
}
