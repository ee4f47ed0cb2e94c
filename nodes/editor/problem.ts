import { messageOf } from '../../lib/model/errors.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { within } from '../common/ranges.ts';
import type { Field, Values } from './form.ts';

/** Looks a key up in the node's locale file. */
export type Translate = (key: string, inserts?: object) => string;

/** Node-RED fills in `${NAME}` and `$(NAME)` when the flow starts, so only the runtime can judge them. */
const isVariable = (value: unknown): boolean => /^\$(\{\S+\}|\(\S+\))$/.test(String(value));

/** A setting as text. Empty if it is left to its default, or to an environment variable. */
export function textOf(value: unknown): string {
  return isVariable(value) ? '' : String(value ?? '').trim();
}

/** What is wrong with a field's value and how to put it right, or undefined. */
export function problemOf(field: Field, value: unknown, values: Values, say: Translate): string | undefined {
  const text = textOf(value);
  if (field.kind === 'flag' || field.kind === 'fleet' || field.shownWhen?.(values) === false) return;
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
