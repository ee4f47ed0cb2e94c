import { z } from 'zod';
import { nameSchema, numberBetween, toNumber } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';

export const UNITS = ['level', 'rate'] as const;

/** In seconds. */
export const DEFAULT_LIFETIME = 60;

const remedy = 'Set it in the node’s form.';

export function parseServiceName(name: unknown): string {
  return validate(nameSchema, name, { name: 'The service', remedy });
}

export function parseUnit(unit: unknown): (typeof UNITS)[number] {
  return validate(z.enum(UNITS), unit, { name: 'The kind of figure', remedy });
}

export function parseLifetime(seconds: unknown): number {
  return validate(numberBetween(0.1, 86_400), toNumber(seconds), { name: 'A figure’s lifetime', remedy });
}
