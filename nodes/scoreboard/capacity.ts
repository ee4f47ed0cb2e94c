import { EdgetideError } from '../../lib/model/errors.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { capacityPerInterval } from '../../lib/model/units.ts';
import { quote } from '../../lib/model/validate.ts';

export function parseCapacity(given: unknown): number | string | undefined {
  if (given === undefined) return undefined;
  const capacity = Number.isNaN(toNumber(given)) ? String(given) : toNumber(given);
  const each = capacityPerInterval(capacity, 1);
  if (each > 0 && Number.isFinite(each)) return capacity;
  const remedy = 'Give the requests that one instance serves in an interval, or a rate such as 200/s.';
  throw new EdgetideError('invalid', `The capacity is ${quote(given)}.`, remedy);
}
