import './decision-log.css';
import type { VNode } from 'preact';
import type { ActionKind } from '../../../lib/model/action.ts';
import { formatDuration, formatTime } from '../parts/format.ts';
import { Prose } from '../parts/index.tsx';
import { useArrowKeys } from '../parts/keys.ts';
import type { ActionGroup, Line, LoggedDecision } from './lines.ts';

const MOST_HOSTS = 3;

interface DecisionLogProps {
  /** Oldest first. */
  lines: Line[];
  /** If given, each line has a button that calls it. */
  onShow?(line: Line): void;
  onPoint?(line: Line | undefined): void;
}

/** The sign on the timeline, the words for `count` instances, and what follows their hosts. */
const WORDS: Record<ActionKind, [sign: string, head: (count: number) => string, tail?: string]> = {
  start: ['▲', (count) => `Starts ${count}`],
  warm: ['△', (count) => `Starts ${count}`, ' for the warm pool'],
  resume: ['▲', (count) => `Takes back ${count}`],
  pause: ['▽', (count) => `Pauses ${count}`, ' into the warm pool'],
  stop: ['▼', (count) => `Stops ${count}`],
  fail: ['✕', (count) => `${count} failed`],
  vanish: ['✕', (count) => `${count} vanished`],
};

export function signOf(line: Line): string {
  if ('kind' in line) return WORDS[line.kind][0];
  return line.after > line.before ? '▲' : line.after < line.before ? '▼' : '=';
}

export function keyOf(line: Line): string {
  return `${line.time} ${'kind' in line ? `${line.kind} ${line.cause}` : `${line.before} ${line.after}`}`;
}

function outcomeOf({ before, after, outcome, repeats, since }: LoggedDecision): string | undefined {
  if (repeats && since !== undefined) return `and ${repeats} like it since ${formatTime(since)}`;
  if (!outcome) return undefined;
  const took = formatDuration(outcome.took);
  const done = after > before ? 'ready' : 'drained';
  if (outcome.kind === 'open') return `not yet ${done} after ${took}`;
  if (outcome.kind === 'overtaken') return `changed again after ${took}, before it was ${done}`;
  return outcome.took === 0 ? `already ${done}` : `${done} in ${took}`;
}

function placesOf({ kind, actions }: ActionGroup): string {
  const hosts = [...new Set(actions.map(({ host }) => host))].sort();
  return `on ${hosts.length > MOST_HOSTS ? `${hosts.length} hosts` : hosts.join(', ')}${WORDS[kind][2] ?? ''}`;
}

function textsOf(line: Line): { head: string; note: string | undefined; why: string } {
  if ('kind' in line) return { head: WORDS[line.kind][1](line.actions.length), note: placesOf(line), why: line.cause };
  const { before, after, reason } = line;
  return { head: before === after ? `${after}` : `${before} → ${after}`, note: outcomeOf(line), why: reason };
}

export function DecisionLog({ lines, onShow, onPoint }: DecisionLogProps): VNode {
  const arrows = useArrowKeys<HTMLOListElement>();
  if (lines.length === 0) return <p class="et-muted">Nothing started or stopped in this range.</p>;
  return (
    <ol class="et-decisions" aria-label="Decisions" {...arrows}>
      {lines.toReversed().map((line) => {
        const { head, note, why } = textsOf(line);
        return (
          <li key={keyOf(line)} onPointerEnter={() => onPoint?.(line)} onPointerLeave={() => onPoint?.(undefined)}>
            <span class="et-decisions-head">
              {onShow ? (
                <button
                  type="button"
                  id={`et-line-${encodeURIComponent(keyOf(line))}`}
                  title="Zoom in on this"
                  onFocus={() => onPoint?.(line)}
                  onBlur={() => onPoint?.(undefined)}
                  onClick={() => onShow(line)}
                >
                  {formatTime(line.time)}
                </button>
              ) : (
                <time>{formatTime(line.time)}</time>
              )}
              <strong>
                {signOf(line)} {head}
              </strong>
              <span class="et-muted">{note}</span>
            </span>
            <span>
              <Prose text={why} />
            </span>
          </li>
        );
      })}
    </ol>
  );
}
