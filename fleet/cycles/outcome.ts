import type { Decision } from '../../lib/model/decision.ts';
import type { Outcome, Span } from '../../lib/model/timeline.ts';

function countAt(spans: readonly Span[], time: number): number {
  return spans.filter(({ from, to }) => from <= time && (to === null || to > time)).length;
}

/**
 * A rise is done when enough instances are ready, and a fall when the surplus has drained. `next` is the time of the
 * following change, and `end` is as far as `spans` go.
 */
export function outcomeOf(change: Decision, spans: readonly Span[], next: number | undefined, end: number): Outcome {
  const { time, before, after } = change;
  const until = next ?? end;
  const isRise = after > before;
  const counted = spans.filter(
    ({ stage, from, to }) =>
      (stage === 'ready' || (stage === 'draining' && !isRise)) && from <= until && (to === null || to >= time),
  );
  const reachedAt = [time, ...counted.map(({ from, to }) => (isRise ? from : (to ?? Number.POSITIVE_INFINITY)))]
    .filter((moment) => moment >= time && moment <= until)
    .sort((a, b) => a - b)
    .find((moment) => (isRise ? countAt(counted, moment) >= after : countAt(counted, moment) <= after));
  if (reachedAt !== undefined) return { kind: 'reached', took: reachedAt - time };
  return { kind: next === undefined ? 'open' : 'overtaken', took: until - time };
}
