import type { VNode } from 'preact';
import { DEFAULT_RANGE_INTERVALS } from '../../../lib/model/range.ts';
import type { Polled } from '../shell/api.ts';
import { useChoice } from '../shell/choice.ts';
import { formatTime } from './format.ts';
import { Button, Failure, Notice, PageLink, Select, Toolbar } from './index.tsx';
import { fixedSpan, PRESET_MINUTES, rangeOf, type Span, spanOf } from './span.ts';
import { useRange, type Watched } from './watched.ts';

interface PickerProps {
  names: readonly string[];
  /** Those that are gone, but have a history. */
  deleted?: readonly string[];
}

/** A chosen name that does not exist stays shown, so that no other passes for it. */
function Picker({ label, names, deleted = [] }: PickerProps & { label: 'Service' | 'Site' }): VNode {
  const choice = label.toLowerCase();
  const [chosen, choose] = useChoice(choice);
  const unknown = chosen && !names.includes(chosen) && !deleted.includes(chosen) ? [chosen] : [];
  const marked = (some: readonly string[], mark: string): [string, string][] =>
    some.map((name) => [name, `${name} (${mark})`]);
  const options = [...marked(unknown, 'unknown'), ...names, ...marked(deleted, 'deleted')];
  const id = `et-${choice}-picker`;
  return (
    <label class="et-inline" for={id}>
      {label}
      <Select id={id} aria-label={label} value={chosen} options={options} onChoose={choose} />
    </label>
  );
}

export function ServicePicker(props: PickerProps): VNode {
  return <Picker label="Service" {...props} />;
}

const CUSTOM = 'custom';
const RANGE_OPTIONS: [string, string][] = [
  ['', `Last ${DEFAULT_RANGE_INTERVALS} intervals`],
  ...[...PRESET_MINUTES.keys()].map((name): [string, string] => [name, `Last ${name}`]),
  [CUSTOM, 'From … to …'],
];

function TimeField({ label, time, onChange }: { label: string; time: number; onChange(time: number): void }): VNode {
  const local = new Date(time - new Date(time).getTimezoneOffset() * 60_000).toISOString().slice(0, 19);
  function commit({ value }: HTMLInputElement): void {
    if (value !== local) onChange(new Date(value).getTime());
  }
  // This sets `defaultValue`, since with `value` a redraw would undo what is half typed.
  return (
    <input
      key={time}
      id={`et-range-${label}`}
      type="datetime-local"
      step="1"
      aria-label={label}
      defaultValue={local}
      onBlur={({ currentTarget }) => commit(currentTarget)}
      onKeyDown={({ key, currentTarget }) => key === 'Enter' && commit(currentTarget)}
    />
  );
}

/** `shown` is what the page shows now, from which a custom range starts. */
function RangePicker({ shown }: { shown?: Span }): VNode {
  const [range = '', choose] = useRange();
  const fixed = fixedSpan(range);
  const chosen = fixed ? CUSTOM : PRESET_MINUTES.has(range) ? range : '';
  const pick = (name: string): void =>
    choose(name === CUSTOM ? rangeOf(shown ?? spanOf(range, Date.now())) : name || undefined);
  /** Moves one end of the range. If it passes the other end, the range keeps its length. */
  function move({ from, to }: Span, end: keyof Span, time: number): void {
    if (!(time > to - from)) return;
    if (end === 'from') choose(rangeOf({ from: time, to: time < to ? to : time + to - from }));
    else choose(rangeOf({ from: time > from ? from : time - to + from, to: time }));
  }
  return (
    <span class="et-inline">
      <Select aria-label="Time range" value={chosen} options={RANGE_OPTIONS} onChoose={pick} />
      {fixed && (
        <>
          <TimeField label="From" time={fixed.from} onChange={(time) => move(fixed, 'from', time)} />
          <TimeField label="To" time={fixed.to} onChange={(time) => move(fixed, 'to', time)} />
          <Button viewOnly onClick={() => choose(undefined)}>
            Back to now
          </Button>
        </>
      )}
    </span>
  );
}

const HOUR_MS = 3_600_000;

function DeletedNotice({ name, until }: { name?: string; until: number }): VNode {
  const [, chooseRange] = useRange();
  return (
    <Notice tone="warning">
      The service {name} was deleted. Its history ends at {formatTime(until)}.{' '}
      <Button viewOnly onClick={() => chooseRange(rangeOf({ from: until - HOUR_MS, to: until + HOUR_MS / 12 }))}>
        Show its last hour
      </Button>
    </Notice>
  );
}

/** Says why the chosen service or site shows nothing live. */
function Absence({ watched: { name, names, deletedAt, site, sites } }: { watched: Watched }): VNode | null {
  if (name && deletedAt === undefined && !names.includes(name)) {
    return <Notice tone="warning">There is no service “{name}”, and no history of one. Choose another.</Notice>;
  }
  if (site && !sites.includes(site)) return <Notice tone="warning">There is no site “{site}”. Choose another.</Notice>;
  return deletedAt === undefined ? null : <DeletedNotice name={name} until={deletedAt} />;
}

export function NoService(): VNode {
  return (
    <Notice>
      There is no service yet. Add one under <PageLink page="services">Services</PageLink>, or with{' '}
      <code>edgetide apply FILE</code>.
    </Notice>
  );
}

/** Shows the pickers, or why there is nothing to pick. */
export function ServiceToolbar({ watched, shown }: { watched: Watched; shown?: Span }): VNode | null {
  const { status, name, names, site, sites } = watched;
  if (!status.data) return status.error ? null : <p class="et-muted">Loading…</p>;
  if (!name) return <NoService />;
  return (
    <>
      <Toolbar>
        <span class="et-inline">
          <ServicePicker names={names} deleted={status.data.outline.deleted.map((each) => each.name)} />
          {site && sites.some((other) => other !== site) && <Picker label="Site" names={sites} />}
        </span>
        <RangePicker shown={shown} />
      </Toolbar>
      <Absence watched={watched} />
    </>
  );
}

/** Shows only the first failure, since they usually have one cause. */
export function FirstFailure({ of }: { of: Polled<unknown>[] }): VNode {
  return <Failure error={of.find(({ error }) => error)?.error} />;
}
