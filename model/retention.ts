import { numberBetween, toNumber } from './fields.ts';
import { validate } from './validate.ts';

/** Five weeks: enough to train a predictor on a weekly season. */
export const DEFAULT_RETENTION_DAYS = 35;

/** For how many days history is kept, from a flag or a setting. */
export function parseRetentionDays(value: unknown = DEFAULT_RETENTION_DAYS): number {
  const days = toNumber(value);
  const subject = { name: 'The retention', remedy: 'Give it in days.' };
  return validate(numberBetween(1, 3650), Number.isNaN(days) ? value : days, subject);
}
