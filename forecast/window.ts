/** The latest samples, in two parts so that adding one does not copy a whole season. */
export interface SampleWindow {
  older: number[];
  newer: number[];
}

const MERGE_AT = 64;

export function emptyWindow(): SampleWindow {
  return { older: [], newer: [] };
}

export function addToWindow({ older, newer }: SampleWindow, value: number, size: number): SampleWindow {
  const grown = { older, newer: [...newer, value] };
  return grown.newer.length < Math.min(MERGE_AT, size) ? grown : { older: samplesIn(grown, size), newer: [] };
}

export function samplesIn({ older, newer }: SampleWindow, size: number): number[] {
  return older.concat(newer).slice(-size);
}
