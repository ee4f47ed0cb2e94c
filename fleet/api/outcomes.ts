import type { Decision } from '../../lib/model/decision.ts';
import type { Outcome, StageSpan } from '../../lib/model/timeline.ts';

/** How many spans are open from `from` until the next level's. */
interface Level {
  from: number;
  count: number;
}

/** In the order of time. The first level is from before all spans. */
function levelsOf(spans: readonly StageSpan[]): Level[] {
  const steps = new Map([[-Infinity, 0]]);
  const add = (time: number, step: number): unknown => steps.set(time, (steps.get(time) ?? 0) + step);
  for (const { from, to } of spans) {
    add(from, 1);
    // After the clock steps back, a span can end before it starts.
    if (to !== null) add(Math.max(from, to), -1);
  }
  let count = 0;
  return [...steps]
    .sort(([a], [b]) => a - b)
    .map(([from, step]) => {
      count += step;
      return { from, count };
    });
}

/** `next` is the time of the following change, and `end` is as far as the spans go. */
type OutcomeOf = (change: Decision, next: number | undefined, end: number) => Outcome;

/** A rise is done when enough instances are ready, and a fall when the surplus has drained. */
export function outcomesIn(spans: readonly StageSpan[]): OutcomeOf {
  const ready = levelsOf(spans.filter(({ stage }) => stage === 'ready'));
  const serving = levelsOf(spans.filter(({ stage }) => stage === 'ready' || stage === 'draining'));
  return ({ time, before, after }, next, end) => {
    const until = next ?? end;
    const isRise = after > before;
    const levels = isRise ? ready : serving;
    const first = levels.findLastIndex(({ from }) => from <= time);
    const reached = levels.find(({ count }, at) => at >= first && (isRise ? count >= after : count <= after));
    const reachedAt = Math.max(time, reached?.from ?? Infinity);
    if (reachedAt <= until) return { kind: 'reached', took: reachedAt - time };
    return { kind: next === undefined ? 'open' : 'overtaken', took: until - time };
  };
}
