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

export function Tile({ label, children }: Parent & { label: string }): VNode {
  return (
    <div class="et-card et-tile">
      {label}
      <strong>{children}</strong>
    </div>
  );
}

export function Notice({ tone = 'info', children }: Parent & { tone?: 'info' | 'warning' | 'danger' }): VNode {
  return (
    <div class={`et-notice et-${tone}`} role={tone === 'danger' ? 'alert' : 'status'}>
      {children}
    </div>
  );
}

export function Failure({ error }: { error?: Error }): VNode | null {
  return error ? <Notice tone="danger">{error.message}</Notice> : null;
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
