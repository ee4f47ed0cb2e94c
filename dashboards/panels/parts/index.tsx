import type { ComponentChildren, VNode } from 'preact';

interface Parent {
  children?: ComponentChildren;
}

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

/** Put tiles in an element of the class `et-tiles`. */
export function Tile({ label, note, children }: Parent & { label: string; note?: ComponentChildren }): VNode {
  return (
    <section class="et-card et-tile" aria-label={label}>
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

export function Notice({ tone = 'info', children }: Parent & { tone?: 'good' | 'info' | 'warning' | 'danger' }): VNode {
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

/** A message as the command line would print it, with what stands in backticks set as code. */
export function Prose({ text }: { text: string }): VNode {
  return <>{text.split(/`([^`]+)`/).map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}</>;
}

/** With `confirm`, it asks that question first. */
export function Button({
  onClick,
  confirm,
  disabled,
  children,
}: Parent & { onClick(): void; confirm?: string; disabled?: boolean }): VNode {
  return (
    <button
      type="button"
      class="et-button"
      disabled={disabled}
      onClick={() => (!confirm || window.confirm(confirm)) && onClick()}
    >
      {children}
    </button>
  );
}

export function Table({ columns, children }: Parent & { columns: string[] }): VNode {
  return (
    <div class="et-table">
      <table>
        <thead>
          <tr>
            {columns.map((name) => (
              <th key={name}>{name}</th>
            ))}
          </tr>
        </thead>
        <tbody>{children}</tbody>
      </table>
    </div>
  );
}
