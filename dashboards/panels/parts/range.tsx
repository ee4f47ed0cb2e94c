import type { VNode } from 'preact';
import { DEFAULT_RANGE_INTERVALS } from '../../../lib/model/range.ts';
import { useChoice } from '../shell/choice.ts';
import { fixedSpan, PRESET_MINUTES, rangeOf, type Span, spanOf } from './span.ts';

export { spanOf };

const CUSTOM = 'custom';

function TimeField({ label, time, onChange }: { label: string; time: number; onChange(time: number): void }): VNode {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  // Not `value`: a redraw would undo what is half typed.
  return (
    <input
      key={time}
      type="datetime-local"
      step="1"
      aria-label={label}
      defaultValue={local}
      onBlur={({ currentTarget: { value } }) => value !== local && onChange(new Date(value).getTime())}
      onKeyDown={({ key, currentTarget }) => key === 'Enter' && currentTarget.blur()}
    />
  );
}

/** `shown` is what the page shows now, from which a custom range starts. */
export function RangePicker({ shown }: { shown?: Span }): VNode {
  const [range = '', choose] = useChoice('range');
  const fixed = fixedSpan(range);
  const pick = (name: string): void =>
    choose(name === CUSTOM ? rangeOf(shown ?? spanOf(range, Date.now())) : name || undefined);
  /** An end that is moved past the other takes it along. */
  function move({ from, to }: Span, end: keyof Span, time: number): void {
    if (!(time > to - from)) return;
    if (end === 'from') choose(rangeOf({ from: time, to: time < to ? to : time + to - from }));
    else choose(rangeOf({ from: time > from ? from : time - to + from, to: time }));
  }
  return (
    <span class="et-inline">
      <select
        aria-label="Time range"
        value={fixed ? CUSTOM : PRESET_MINUTES.has(range) ? range : ''}
        onChange={(event) => pick(event.currentTarget.value)}
      >
        <option value="">Last {DEFAULT_RANGE_INTERVALS} intervals</option>
        {[...PRESET_MINUTES.keys()].map((name) => (
          <option key={name} value={name}>
            Last {name}
          </option>
        ))}
        <option value={CUSTOM}>From … to …</option>
      </select>
      {fixed && (
        <>
          <TimeField label="From" time={fixed.from} onChange={(time) => move(fixed, 'from', time)} />
          <TimeField label="To" time={fixed.to} onChange={(time) => move(fixed, 'to', time)} />
          <button type="button" class="et-button" onClick={() => choose(undefined)}>
            Back to now
          </button>
        </>
      )}
    </span>
  );
}
