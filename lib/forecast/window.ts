/** The latest samples, in two parts so that adding one does not copy a whole season. */
export interface SampleWindow<Value = number> {
  older: Value[];
  newer: Value[];
}

const MERGE_AT = 64;

export function emptyWindow<Value = number>(): SampleWindow<Value> {
  return { older: [], newer: [] };
}

export function addToWindow<Value>(window: SampleWindow<Value>, value: Value, size: number): SampleWindow<Value> {
  const grown = { older: window.older, newer: [...window.newer, value] };
  return grown.newer.length < Math.min(MERGE_AT, size) ? grown : { older: samplesIn(grown, size), newer: [] };
}

export function samplesIn<Value>({ older, newer }: SampleWindow<Value>, size: number): Value[] {
  return older.concat(newer).slice(-size);
}
