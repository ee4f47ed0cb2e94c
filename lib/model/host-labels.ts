import { z } from 'zod';
import { asText, matching } from './fields.ts';
import { validate } from './validate.ts';

const MOST_LABELS = 32;

const WORD = /^[A-Za-z0-9]([\w./-]{0,61}[A-Za-z0-9])?$/;
const WORD_RULE = '1 to 63 letters and digits, with dots, hyphens, slashes or underscores inside';
const MAP_RULE = 'must be a map such as {disk: ssd}';

const keySchema = matching(WORD, `must be named with ${WORD_RULE}`);
const valueSchema = z.preprocess(asText, matching(WORD, `must be ${WORD_RULE}`));

export const labelsSchema = z
  .record(keySchema, valueSchema, MAP_RULE)
  .refine((labels) => Object.keys(labels).length <= MOST_LABELS, `must have at most ${MOST_LABELS} labels`);
export type Labels = z.output<typeof labelsSchema>;

export const labelChangesSchema = z.strictObject(
  { labels: z.record(keySchema, valueSchema.nullable(), MAP_RULE).describe('Null removes one; those not named stay') },
  'must be a map such as {labels: {disk: ssd}}',
);
export type LabelChanges = z.output<typeof labelChangesSchema>['labels'];

const SUBJECT = { name: 'The change of labels', remedy: 'Write each as KEY=VALUE, such as disk=ssd.' };

export function parseLabelChanges(input: unknown): LabelChanges {
  return validate(labelChangesSchema, input, SUBJECT).labels;
}

/** Returns the changed labels, sorted by key, or undefined if none is left. */
export function changeLabels(labels: Labels | undefined, changes: LabelChanges | undefined): Labels | undefined {
  const kept = Object.entries({ ...labels, ...changes }).filter(([, value]) => value !== null);
  if (kept.length === 0) return undefined;
  const subject = { name: 'The host', remedy: 'Remove some with `edgetide host label NAME KEY-`.' };
  return validate(labelsSchema, Object.fromEntries(kept.sort(([a], [b]) => (a < b ? -1 : 1))), subject);
}

/** Returns the first `needed` label that a host lacks, as KEY=VALUE. */
export function missingLabel(needed: Labels | undefined, labels: Labels | undefined): string | undefined {
  const missing = needed && Object.entries(needed).find(([key, value]) => labels?.[key] !== value);
  return missing?.join('=');
}

export function labelList(labels: Labels | undefined): string[] {
  return Object.entries(labels ?? {}).map((label) => label.join('='));
}

export function labelsText(labels: Labels | undefined): string {
  return labelList(labels).join(', ');
}
