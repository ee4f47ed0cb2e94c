import type { z } from 'zod';
import { EdgetideError } from './errors.ts';
import { toNumber } from './fields.ts';

export type FieldPath = readonly PropertyKey[];

export interface Subject {
  /** The subject of the error's first sentence: "The service". */
  name: string;
  remedy: string;
  /** Says where a field stands in the user's file: "line 4". */
  locate?: (path: FieldPath) => string | undefined;
}

const MOST_ISSUES_SHOWN = 5;
/** Far more than any of our formats has, and far less than overflows the stack in `JSON.stringify`. */
export const DEEPEST_NESTING = 64;

/** Call this on parsed input before anything walks it. A value that holds itself counts as too deep. */
export function checkNesting(input: unknown, subject: Subject): void {
  const isTooDeep = (value: unknown, depth: number): boolean =>
    typeof value === 'object' &&
    value !== null &&
    (depth > DEEPEST_NESTING || Object.values(value).some((inner) => isTooDeep(inner, depth + 1)));
  if (isTooDeep(input, 1)) throw tooDeep(subject);
}

export function tooDeep({ name, remedy }: Subject): EdgetideError {
  return new EdgetideError('invalid', `${name} is nested more than ${DEEPEST_NESTING} levels deep.`, remedy);
}

/** Parses `input`, or throws one error that names each wrong field. */
export function validate<Schema extends z.ZodType>(schema: Schema, input: unknown, subject: Subject): z.output<Schema> {
  const result = schema.safeParse(input, { reportInput: true });
  if (result.success) return result.data;

  const faults = result.error.issues.flatMap(faultsOf).map(({ path, text }) => {
    const place = subject.locate?.(path);
    return `${path.map(String).join('.') || 'it'}${place ? ` (${place})` : ''} ${text}`;
  });
  const shown = faults.slice(0, MOST_ISSUES_SHOWN);
  if (faults.length > shown.length) shown.push(`and ${faults.length - shown.length} more`);
  throw new EdgetideError('invalid', `${subject.name} is not valid: ${shown.join('; ')}.`, subject.remedy);
}

/** Returns each fault in a schema's issue, as the end of a sentence that starts with the field's name. */
export function faultsOf(issue: z.core.$ZodIssue): { path: FieldPath; text: string }[] {
  const { path } = issue;
  if (issue.code === 'unrecognized_keys') {
    return issue.keys.map((key) => ({ path: [...path, key], text: 'is not a known field' }));
  }
  if (issue.code === 'invalid_key') return [{ path, text: issue.issues[0]?.message ?? 'is not a valid name' }];
  if (issue.code === 'custom') return [{ path, text: issue.message }];
  if (issue.input === undefined) return [{ path, text: `is missing, and ${issue.message}` }];
  return [{ path, text: `${issue.message}, not ${quote(issue.input)}` }];
}

/** A short, single-line rendering of any value, for messages. */
export function quote(value: unknown): string {
  if (Array.isArray(value)) return 'a list';
  if (value === null) return 'empty';
  if (typeof value === 'object') return 'a map';
  const text = typeof value === 'string' ? JSON.stringify(value) : String(value);
  return text.length > 60 ? `${text.slice(0, 57)}...` : text;
}

/** Like `validate`, for a number that may arrive as text. An error quotes the input as it was given. */
export function validateNumber(schema: z.ZodNumber, input: unknown, subject: Subject): number {
  const number = toNumber(input);
  return validate(schema, Number.isNaN(number) ? input : number, subject);
}
