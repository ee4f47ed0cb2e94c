import type { ComponentChildren, VNode } from 'preact';

/** What a field needs to know of the form's faults. */
export interface Checks {
  faultOf(field: string): string | undefined;
  /** The field has been left, so its fault may now be shown. */
  touch(field: string): void;
}

interface Props {
  id: string;
  label: string;
  hint: string;
  value: string;
  checks: Checks;
  onInput(text: string): void;
  placeholder?: string;
  readOnly?: boolean;
  /** With this it takes several lines. */
  rows?: number;
}

export function Field({ id, label, hint, checks, onInput, rows, ...rest }: Props): VNode {
  const fault = checks.faultOf(id);
  const control = {
    ...rest,
    id: `et-${id}`,
    autocomplete: 'off',
    autocapitalize: 'off',
    spellcheck: false,
    'aria-invalid': fault !== undefined,
    'aria-describedby': `et-${id}-note`,
    onInput: (event: { currentTarget: { value: string } }) => onInput(event.currentTarget.value),
    onBlur: () => checks.touch(id),
  } as const;
  return (
    <Labelled id={id} label={label} note={fault ? `It ${fault}.` : hint} isWide={rows !== undefined}>
      {rows ? <textarea {...control} rows={rows} wrap="off" /> : <input {...control} type="text" />}
    </Labelled>
  );
}

export function Labelled(props: {
  id: string;
  label: string;
  note: string;
  isWide?: boolean;
  children: ComponentChildren;
}): VNode {
  return (
    <div class={props.isWide ? 'et-field et-field-wide' : 'et-field'}>
      <label for={`et-${props.id}`}>{props.label}</label>
      {props.children}
      <small id={`et-${props.id}-note`}>{props.note}</small>
    </div>
  );
}

/** Names the fields that the form does not show. */
export function Kept({ fields }: { fields: object }): VNode | null {
  const names = Object.keys(fields);
  if (names.length === 0) return null;
  return <p class="et-muted et-field-wide">Also set, and kept: {names.join(', ')}. Change these in the YAML view.</p>;
}
