import type { VNode } from 'preact';
import { useChoice } from '../shell/choice.ts';

const MINUTES: Record<string, number> = {
  '5 min': 5,
  '15 min': 15,
  '1 h': 60,
  '6 h': 360,
  '24 h': 1440,
  '7 d': 10_080,
};
const DEFAULT_RANGE = '15 min';

/** The choice `range` is a preset, or FROM-TO in Unix milliseconds. */
export function spanOf(range: string | undefined, now: number): { from: number; to: number } {
  const [from = 0, to = 0] = /^\d+-\d+$/.test(range ?? '') ? String(range).split('-').map(Number) : [];
  return from < to ? { from, to } : { from: now - (Number(MINUTES[range ?? DEFAULT_RANGE]) || 15) * 60_000, to: now };
}

export function RangePicker(): VNode {
  const [range = DEFAULT_RANGE, choose] = useChoice('range');
  return (
    <select
      class="et-button"
      aria-label="Time range"
      value={range}
      onChange={(event) => choose(event.currentTarget.value)}
    >
      {Object.keys(MINUTES).map((name) => (
        <option key={name} value={name}>
          Last {name}
        </option>
      ))}
      {!Object.hasOwn(MINUTES, range) && <option value={range}>Custom</option>}
    </select>
  );
}
