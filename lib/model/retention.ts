import { numberBetween } from './fields.ts';
import { validateNumber } from './validate.ts';

/** Five weeks: enough to train a predictor on a weekly season. */
export const DEFAULT_RETENTION_DAYS = 35;
export const MOST_RETENTION_DAYS = 3650;

/** For how many days history is kept, from a flag or a setting. Without either, the stored retention holds. */
export function parseRetentionDays(value: unknown): number | undefined {
  if (value === undefined) return undefined;
  return validateNumber(numberBetween(1, MOST_RETENTION_DAYS), value, {
    name: 'The retention',
    remedy: 'Give it in days.',
  });
}
