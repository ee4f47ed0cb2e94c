import { nameSchema } from '../../lib/model/fields.ts';
import { parseTimeZone } from '../../lib/model/time-zone.ts';
import { validate } from '../../lib/model/validate.ts';
import { NUMBERS, type NumberRule } from '../common/form-rules.ts';
import type { Field, Values } from './form.ts';

export const checkName = (text: string): string =>
  validate(nameSchema, text, { name: 'The name', remedy: 'Correct it.' });

export function numberField(icon: string, range: NumberRule): Field {
  return { kind: 'number', icon, value: range.default, range };
}

export const timeZone: Field = { kind: 'text', icon: 'globe', value: '', suggest: 'timeZones', check: parseTimeZone };

const isDamped = ({ damping }: Values): boolean => damping !== false;

/** The fields that `policyOf` reads. The optimizer and the scoreboard both have them. */
export const policyFields: Record<string, Field> = {
  goal: numberField('bullseye', NUMBERS.goal),
  damping: { kind: 'flag', icon: 'level-down', value: true },
  hold: { ...numberField('clock-o', NUMBERS.hold), shownWhen: isDamped },
  margin: { ...numberField('arrows-v', NUMBERS.margin), shownWhen: isDamped },
};

export const PREDICTOR = { role: 'predictor', input: 'demand', outputs: ['forecast'] } as const;
