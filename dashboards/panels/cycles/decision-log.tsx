import './decision-log.css';
import type { VNode } from 'preact';
import type { Timeline } from '../../../lib/model/timeline.ts';
import { formatDuration, formatTime } from '../parts/format.ts';
import { Prose } from '../parts/index.tsx';

export type Logged = Timeline['decisions'][number];

interface DecisionLogProps {
  /** Oldest first. */
  decisions: Logged[];
  /** If given, each decision has a button that calls it. */
  onShow?(decision: Logged): void;
  onPoint?(decision: Logged | undefined): void;
}

function changeOf({ before, after }: Logged): string {
  return before === after ? `= ${after}` : `${after > before ? '▲' : '▼'} ${before} → ${after}`;
}

function outcomeOf({ before, after, outcome, repeats, since }: Logged): string | undefined {
  if (repeats && since !== undefined) return `and ${repeats} like it since ${formatTime(since)}`;
  if (!outcome) return undefined;
  const took = formatDuration(outcome.took);
  const done = after > before ? 'ready' : 'drained';
  if (outcome.kind === 'open') return `not yet ${done} after ${took}`;
  if (outcome.kind === 'overtaken') return `changed again after ${took}, before it was ${done}`;
  return outcome.took === 0 ? `already ${done}` : `${done} in ${took}`;
}

export function DecisionLog({ decisions, onShow, onPoint }: DecisionLogProps): VNode {
  if (decisions.length === 0) return <p class="et-muted">The count did not change in this range.</p>;
  return (
    <ol class="et-decisions" aria-label="Decisions">
      {decisions.toReversed().map((decision) => (
        <li
          key={`${decision.time} ${decision.before} ${decision.after}`}
          onPointerEnter={() => onPoint?.(decision)}
          onPointerLeave={() => onPoint?.(undefined)}
        >
          <span class="et-decisions-head">
            {onShow ? (
              <button type="button" title="Zoom in on this" onClick={() => onShow(decision)}>
                {formatTime(decision.time)}
              </button>
            ) : (
              <time>{formatTime(decision.time)}</time>
            )}
            <strong>{changeOf(decision)}</strong>
            <span class="et-muted">{outcomeOf(decision)}</span>
          </span>
          <span>
            <Prose text={decision.reason} />
          </span>
        </li>
      ))}
    </ol>
  );
}
