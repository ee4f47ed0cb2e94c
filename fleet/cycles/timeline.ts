import { MOST_DECISIONS, MOST_SPANS, type Range } from '../../lib/model/range.ts';
import type { Span, Timeline } from '../../lib/model/timeline.ts';
import type { CycleStore } from '../store/cycles.ts';
import type { Subject } from '../store/history.ts';
import { outcomeOf } from './outcome.ts';

export interface TimelineSource {
  store: CycleStore;
  /** The spans that have not ended. */
  current: Span[];
  now: number;
}

export function readTimeline(
  { store, current, now }: TimelineSource,
  subject: Subject,
  { to, ...asked }: Range,
  which: 'changes' | 'all',
): Timeline {
  const ended = store.spans(subject, { ...asked, to }, MOST_SPANS + 1);
  // All that ended after the first one left out are here, so from then on the picture is whole.
  const cut = ended[MOST_SPANS]?.to ?? undefined;
  const from = Math.min(cut ?? asked.from, to - 1);
  const spans = [...ended.slice(0, MOST_SPANS), ...current]
    .filter((span) => span.from < to && (span.to ?? to) > from)
    .sort((a, b) => a.from - b.from);
  const decisions = store.decisions(subject, { from, to }, which, MOST_DECISIONS).map((decision, index, all) => {
    // The site's own instances say nothing of a change that other sites have a part in.
    if (decision.before === decision.after || decision.runs !== undefined) return decision;
    const next = all.slice(index + 1).find(({ before, after }) => before !== after);
    return { ...decision, outcome: outcomeOf(decision, spans, next?.time, Math.min(to, now)) };
  });
  return { from, to, now, isCut: cut !== undefined, spans, decisions };
}
