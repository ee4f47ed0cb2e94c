import { z } from 'zod';

/** Services and builds become DNS labels, and so do the names of their instances. */
export const LONGEST_NAME = 48;

const NAME_RULE = `must be 1 to ${LONGEST_NAME} lower-case letters, digits and inner hyphens`;

export const nameSchema: z.ZodString = z
  .string(NAME_RULE)
  .regex(new RegExp(`^[a-z0-9]([a-z0-9-]{0,${LONGEST_NAME - 2}}[a-z0-9])?$`), NAME_RULE);

export function wholeNumber(least: number, most: number): z.ZodNumber {
  const rule = `must be a whole number from ${least} to ${most}`;
  return z.number(rule).multipleOf(1, rule).min(least, rule).max(most, rule);
}

export function numberBetween(least: number, most: number): z.ZodNumber {
  const rule = `must be a number from ${least} to ${most}`;
  return z.number(rule).min(least, rule).max(most, rule);
}

export function oneOf<const Choices extends readonly string[]>(
  choices: Choices,
): z.ZodEnum<z.util.ToEnum<Choices[number]>> {
  return z.enum(choices, `must be one of ${choices.join(', ')}`);
}

export function matching(pattern: RegExp, rule: string): z.ZodString {
  return z.string(rule).regex(pattern, rule);
}

/** Text that is handed to a program. The kernel ends a string at a NUL, so one would cut it short. */
export const textSchema: z.ZodString = z
  .string('must be text')
  .max(16_384, 'must be at most 16384 characters')
  .regex(/^[^\0]*$/, 'must hold no NUL character');

/** Reads a number that may arrive as text, as editor forms and MQTT send it. Anything else is NaN. */
export function toNumber(value: unknown): number {
  if (typeof value === 'number') return value;
  return typeof value === 'string' && /^\s*-?\d+(\.\d+)?(e[+-]?\d+)?\s*$/i.test(value) ? Number(value) : Number.NaN;
}

/** Returns the value's own entries for the fields of a schema's shape. */
export function fieldsOf<Value extends object, Shape extends object>(
  value: Value,
  shape: Shape,
): Pick<Value, keyof Shape & keyof Value> {
  return Object.fromEntries(Object.entries(value).filter(([key]) => Object.hasOwn(shape, key))) as Value;
}

/** Reads a number or a flag as text, since YAML makes those of `rack: 4` and `gpu: true`. */
export function asText(value: unknown): unknown {
  return typeof value === 'number' || typeof value === 'boolean' ? String(value) : value;
}
