import { messageOf } from '../../lib/model/errors.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { type Range, within } from '../common/form-rules.ts';

/** Every node stores this version with its settings, so that a later form can tell what to migrate. */
export const FORM_VERSION = 1;

/** A node's settings by name: as they are stored, or as they stand in its open form. */
export type Values = Record<string, unknown>;

interface AnyField {
  /** A Font Awesome 4 name. */
  icon: string;
  /** A hidden field is not checked, since the runtime does not read it. */
  shownWhen?(values: Values): boolean;
  /** Rows of one section fold away together, under `sections.NAME` of the locale file. */
  section?: string;
}

interface TypedField extends AnyField {
  /** Whether the runtime refuses a blank. */
  required?: boolean;
  /** Throws for a value that the runtime would refuse. Use the runtime's own parser. It is not called for a blank. */
  check?(text: string, values: Values): unknown;
}

export type Suggestions = 'services' | 'hosts' | 'timeZones' | 'senders';

export type Field =
  | (TypedField & { kind: 'text'; value: string; suggest?: Suggestions; short?: boolean })
  /** A Node-RED credential, which the node must also register. */
  | (TypedField & { kind: 'secret'; value: '' })
  | (TypedField & { kind: 'number'; value: number | ''; range?: Range })
  | (AnyField & { kind: 'choice'; value: string; options: readonly string[] })
  | (AnyField & { kind: 'flag'; value: boolean })
  | (AnyField & { kind: 'fleet'; value: '' });

export const COLOURS = { loop: '#8fd3cf', predictor: '#e8bd5a', study: '#b9ace3' } as const;

/** What `nodes/NAME/form.ts` exports. Its words are in `locales/en-US/NAME.json`, beside it. */
export interface NodeForm {
  role: keyof typeof COLOURS | 'config';
  /** In place of the folder's `icon.svg`. */
  icon?: string;
  /** Each port is a key under `ports` in the locale file. */
  input?: string;
  outputs?: readonly string[];
  /** In the order of their rows, after Name and Fleet. */
  fields: Record<string, Field>;
  /** Returns the label of a node that has no name. The default is its palette label. */
  label?(values: Values, label: string): string;
  /** Gives the node a button, which posts to this path. `button.missing` and `button.refused` say why it failed. */
  button?(id: string): string;
}

export function fieldsOf({ role, fields }: NodeForm): [string, Field][] {
  const name: Field = { kind: 'text', icon: 'tag', value: '' };
  const fleet: Field = { kind: 'fleet', icon: 'server', value: '' };
  return Object.entries({ name, ...(role !== 'config' && { fleet }), ...fields });
}

/** Returns the element ID by which Node-RED finds a setting's input. */
export function inputId({ role }: NodeForm, name: string): string {
  return `${role === 'config' ? 'node-config-input' : 'node-input'}-${name}`;
}

/** Looks a key up in the node's locale file. */
export type Translate = (key: string, inserts?: object) => string;

/** Node-RED fills in `${NAME}` and `$(NAME)` when the flow starts, so only the runtime can judge them. */
const isVariable = (value: unknown): boolean => /^\$(\{\S+\}|\(\S+\))$/.test(String(value));

/** What Node-RED puts in a form in place of a secret that is set. */
const STORED_SECRET = '__PWRD__';

/** Returns a setting as text, which is empty if it is left to its default or to an environment variable. */
export function textOf(value: unknown): string {
  return isVariable(value) ? '' : String(value ?? '').trim();
}

/** Returns what is wrong with a field's value and how to correct it, or undefined. */
export function problemOf(field: Field, value: unknown, values: Values, say: Translate): string | undefined {
  const text = textOf(value);
  if (field.kind === 'flag' || field.kind === 'fleet' || field.shownWhen?.(values) === false) return;
  if (field.kind === 'secret' && text === STORED_SECRET) return;
  if (text === '')
    return 'required' in field && field.required && !isVariable(value) ? say('invalid.blank') : undefined;
  if (field.kind === 'choice') return field.options.includes(text) ? undefined : say('invalid.choice');
  if (field.kind === 'number' && field.range && !within(field.range).safeParse(toNumber(text)).success) {
    return say(field.range.whole ? 'invalid.whole' : 'invalid.number', field.range);
  }
  try {
    field.check?.(text, values);
    return undefined;
  } catch (error) {
    return messageOf(error);
  }
}
