import type { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { nameSchema, numberBetween, toNumber, wholeNumber } from '../../lib/model/fields.ts';
import { MOST_REPLICAS } from '../../lib/model/service.ts';
import { capacityPerInterval } from '../../lib/model/units.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import { DEFAULT_DAMPING } from '../../lib/optimizer/damping.ts';
import { DEFAULT_GOAL } from '../../lib/optimizer/goal.ts';
import { DEFAULT_STARTS } from '../../lib/optimizer/load/follow.ts';

// The defaults and checks that a node and its form share. The browser loads this file too.

export interface Range {
  least: number;
  most: number;
  whole?: boolean;
}

export type NumberRule = Range & { default: number };

export const NUMBERS = {
  goal: { least: 0.001, most: 50, default: DEFAULT_GOAL * 100 },
  hold: { least: 0, most: 86_400, default: DEFAULT_DAMPING.holdSeconds },
  margin: { least: 0, most: 100, default: DEFAULT_DAMPING.margin * 100 },
  starts: { least: 0.1, most: 10_000, default: DEFAULT_STARTS },
  coreCount: { least: 1, most: MOST_REPLICAS, whole: true, default: 1 },
  warmUp: { least: 0, most: 1_000_000, whole: true, default: 0 },
  speed: { least: 0.01, most: 1_000_000, default: 1_000_000 },
  patience: { least: 0.1, most: 3600, default: 30 },
  hours: { least: 0.001, most: 87_600, default: 87_600 },
  maxSilence: { least: 1, most: 1e9 },
  port: { least: 1, most: 65_535, whole: true, default: 8080 },
  lifetime: { least: 0.1, most: 86_400, default: 60 },
} as const satisfies Record<string, Range | NumberRule>;

/** The kinds of figure that a demand node takes. */
export const FIGURE_UNITS = ['level', 'rate'] as const;

export function within({ least, most, whole }: Range): z.ZodNumber {
  return (whole ? wholeNumber : numberBetween)(least, most);
}

export function parseServiceName(name: unknown): string {
  return validate(nameSchema, name, { name: 'The service', remedy: 'Set it in the node’s form.' });
}

export function parseCapacity(given: unknown): number | string | undefined {
  if (given === undefined) return undefined;
  const capacity = Number.isNaN(toNumber(given)) ? String(given) : toNumber(given);
  const each = capacityPerInterval(capacity, 1);
  if (each > 0 && Number.isFinite(each)) return capacity;
  const remedy = 'Give the requests that one instance serves in an interval, or a rate such as 200/s.';
  throw new EdgetideError('invalid', `The capacity is ${quote(given)}.`, remedy);
}
