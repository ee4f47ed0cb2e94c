import type { Run } from './result.ts';
import type { Trace } from './trace.ts';

/** Line by line. A gap has an empty demand, and a trace with no times has row numbers. No field needs quoting. */
export function* planLines({ rows }: Trace, runs: readonly Run[]): Generator<string> {
  yield `${['timestamp', 'demand', ...runs.map(({ policy, setting }) => `${policy}@${setting}`)].join()}\n`;
  for (const [row, { time, demand }] of rows.entries()) {
    const timestamp = time === undefined ? row + 1 : new Date(time).toISOString().replace('.000Z', 'Z');
    yield `${timestamp},${demand ?? ''},${runs.map(({ counts }) => counts[row]).join()}\n`;
  }
}
