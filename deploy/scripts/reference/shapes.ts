// Prints what a schema of the APIs holds: its outline, and a note on each field that has more to say.

import { z } from 'zod';
import { NAMED } from '../../../fleet/api/index.ts';

type Json = z.core.JSONSchema.JSONSchema;

const NAMES = new Map<unknown, string>(Object.entries(NAMED).map(([name, schema]) => [schema, name]));
/** A bound beyond this only keeps a number exact, and tells a reader nothing. */
const LARGEST_BOUND = 1e9;

/** Each named type within the schema gets its name as its `title`. */
export function jsonOf(schema: z.ZodType, io: 'input' | 'output' = 'input'): Json {
  return z.toJSONSchema(schema, {
    io,
    unrepresentable: 'any',
    override({ zodSchema, jsonSchema }) {
      jsonSchema.title = NAMES.get(zodSchema);
    },
  });
}

const choicesOf = (json: Json): Json[] => json.anyOf ?? json.oneOf ?? [];
const fieldsOf = (json: Json): [string, Json][] => Object.entries(json.properties ?? {}) as [string, Json][];

/** Returns the outline of a value, which is empty for a plain string, number or boolean. */
export function outline(json: Json): string {
  if (json.title) return json.title;
  const values = json.enum ?? (json.const === undefined ? undefined : [json.const]);
  if (values) return values.map((value) => JSON.stringify(value)).join(' | ');
  if (json.type === 'array') return `[${(json.items && outline(json.items as Json)) || '…'}]`;
  if (json.type !== 'object') return choicesOf(json).map(outline).filter(Boolean).join(' | ');
  if (!json.properties) return `{KEY: ${outline((json.additionalProperties ?? {}) as Json) || '…'}}`;
  const fields = fieldsOf(json).map(([name, field]) =>
    [json.required?.includes(name) ? name : `${name}?`, outline(field)].filter(Boolean).join(': '),
  );
  return `{${fields.join(', ')}}`;
}

function noteOn({ description, minimum, maximum = LARGEST_BOUND, maxItems, default: fallback }: Json): string {
  return [
    description?.replace(/\.?$/, '.'),
    minimum !== undefined && maximum < LARGEST_BOUND && `From ${minimum} to ${maximum}.`,
    maxItems && `At most ${maxItems} entries.`,
    fallback !== undefined && `The default is \`${JSON.stringify(fallback)}\`.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function notes(json: Json, path: string): string[] {
  if (json.title) return [];
  const within = [...choicesOf(json), json.items, json.additionalProperties].filter((each) => each instanceof Object);
  return [
    ...within.flatMap((each) => notes(each as Json, path)),
    ...fieldsOf(json).flatMap(([name, field]) => {
      const note = noteOn(field);
      return [...(note ? [`- \`${path}${name}\`: ${note}`] : []), ...notes(field, `${path}${name}.`)];
    }),
  ];
}

export function shape(label: string, json: Json): string {
  return [`${label}: \`${outline(json)}\``, [...new Set(notes(json, ''))].join('\n')].filter(Boolean).join('\n\n');
}
