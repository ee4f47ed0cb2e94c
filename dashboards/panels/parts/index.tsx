import type { ComponentChildren, VNode } from 'preact';
import type { Instance } from '../../../lib/model/instance.ts';
import { type Stage, stageOf } from '../../../lib/model/status-text.ts';
import { choicesWith } from '../shell/choice.ts';
import { useReadOnlyReason } from '../shell/session.ts';

/** A stage's colour and pattern, beside its name. */
export function StageBadge({ stage }: { stage: Stage }): VNode {
  return (
    <span class="et-stage">
      <i class={`et-fill-${stage}`} />
      {stage}
    </span>
  );
}

export function StateBadge({ instance }: { instance: Pick<Instance, 'state' | 'phase'> }): VNode {
  return <StageBadge stage={stageOf(instance)} />;
}

/** A badge for any state but an instance's stage. Each tone has a sign as well as a colour. */
export function Badge(props: { tone: Tone; children: ComponentChildren }): VNode {
  return <span class={`et-badge et-${props.tone}`}>{props.children}</span>;
}

interface Parent {
  children?: ComponentChildren;
}

export type Tone = 'good' | 'info' | 'warning' | 'danger';

export function Card({ title, actions, children }: Parent & { title: string; actions?: ComponentChildren }): VNode {
  return (
    <section class="et-card">
      <header>
        <h2>{title}</h2>
        {actions}
      </header>
      {children}
    </section>
  );
}

interface TileProps extends Parent {
  label: string;
  note?: ComponentChildren;
  /** How the figure is worked out, shown as a tooltip. */
  meaning?: string;
}

/** Put tiles in an element of the class `et-tiles`. */
export function Tile({ label, note, meaning, children }: TileProps): VNode {
  return (
    <section class="et-card et-tile" aria-label={label} title={meaning}>
      {label}
      <strong>{children}</strong>
      {note && <small>{note}</small>}
    </section>
  );
}

/** The row of choices at the top of a page. */
export function Toolbar({ children }: Parent): VNode {
  return <div class="et-toolbar">{children}</div>;
}

export function Notice({ tone = 'info', children }: Parent & { tone?: Tone }): VNode {
  return (
    <div class={`et-notice et-${tone}`} role={tone === 'danger' ? 'alert' : 'status'}>
      <div>{children}</div>
    </div>
  );
}

export function Failure({ error }: { error?: Error }): VNode | null {
  if (!error) return null;
  return (
    <Notice tone="danger">
      <Prose text={error.message} />
    </Notice>
  );
}

/** Shows a message from the API, with text in backticks set as code. */
export function Prose({ text }: { text: string }): VNode {
  return <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

interface ButtonProps extends Parent {
  /** Without this, the button submits its form. */
  onClick?(): void;
  /** A question to ask first. */
  confirm?: string;
  /** Lets the focus find the button again once it has been drawn anew. */
  id?: string;
  disabled?: boolean;
  /** Marks a button that changes nothing in the fleet. Any other is disabled for a user who may only read. */
  viewOnly?: boolean;
}

export function Button({ onClick, confirm, id, disabled, viewOnly, children }: ButtonProps): VNode {
  const readOnlyReason = useReadOnlyReason();
  const refusal = viewOnly ? undefined : readOnlyReason;
  return (
    <button
      type={onClick ? 'button' : 'submit'}
      id={id}
      class="et-button"
      disabled={disabled || refusal !== undefined}
      title={refusal}
      onClick={() => (!confirm || window.confirm(confirm)) && onClick?.()}
    >
      {children}
    </button>
  );
}

interface SelectProps extends Parent {
  value: string | undefined;
  id?: string;
  disabled?: boolean;
  /** Each is a value, or a value and its text. */
  options: readonly (string | readonly [value: string, text: string])[];
  onChoose(value: string): void;
}

export function Select({ options, onChoose, children, ...attributes }: SelectProps): VNode {
  const pairs = options.map((option) => (typeof option === 'string' ? [option, option] : option));
  return (
    <select {...attributes} onChange={(event) => onChoose(event.currentTarget.value)}>
      {pairs.map(([value, text]) => (
        <option key={value} value={value}>
          {text}
        </option>
      ))}
      {children}
    </select>
  );
}

/** Links to another page by the last part of its path, such as `hosts`, and keeps what is chosen. */
export function PageLink(props: Parent & { page: string; choices?: Record<string, string> }): VNode {
  return <a href={`${props.page}${choicesWith(props.choices ?? {})}`}>{props.children}</a>;
}
