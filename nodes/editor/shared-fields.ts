import { nameSchema } from '../../lib/model/fields.ts';
import { parseTimeZone } from '../../lib/model/time-zone.ts';
import { validate } from '../../lib/model/validate.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import { RANGES } from '../common/ranges.ts';
import type { Field, Values } from './form.ts';

export const checkName = (text: string): string =>
  validate(nameSchema, text, { name: 'The name', remedy: 'Correct it.' });

export const timeZone: Field = { kind: 'text', icon: 'globe', value: '', suggest: 'timeZones', check: parseTimeZone };

const isDamped = ({ damping }: Values): boolean => damping !== false;

/** What `policyOf` reads, for the optimizer and for the scoreboard's copies of it. */
export const policyFields: Record<string, Field> = {
  goal: { kind: 'number', icon: 'bullseye', value: DEFAULT_GOAL * 100, range: RANGES.goal },
  damping: { kind: 'flag', icon: 'level-down', value: true },
  hold: {
    kind: 'number',
    icon: 'clock-o',
    value: DEFAULT_DAMPING.holdSeconds,
    range: RANGES.hold,
    shownWhen: isDamped,
  },
  margin: {
    kind: 'number',
    icon: 'arrows-v',
    value: DEFAULT_DAMPING.margin * 100,
    range: RANGES.margin,
    shownWhen: isDamped,
  },
};
