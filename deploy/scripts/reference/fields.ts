// Joins a zod schema with its fields' doc comments, as a JSON Schema and as Markdown.

import { z } from 'zod';
import { nameSchema } from '../../../lib/model/fields.ts';
import { SERVICE_DEFAULTS } from '../../../lib/model/service.ts';
import { type Commented, meaningOf } from './comments.ts';

/** The part of JSON Schema that the reference reads. */
export interface Shape {
  type?: string | string[];
  description?: string;
  default?: unknown;
  /** A default that is a rule and not a value, in words. */
  defaultRule?: string;
  properties?: Record<string, Shape>;
  required?: string[];
  additionalProperties?: Shape | false;
  items?: Shape;
  anyOf?: Shape[];
  oneOf?: Shape[];
  enum?: unknown[];
  const?: unknown;
  pattern?: string;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
}

export function shapeOf(schema: z.ZodType): Shape {
  const shape = z.toJSONSchema(schema, {
    io: 'input',
    target: 'draft-7',
    override({ jsonSchema }): void {
      if (jsonSchema.multipleOf === 1) Object.assign(jsonSchema, { type: 'integer', multipleOf: undefined });
    },
  });
  // zod shares one object between the uses of a schema, and each use gets a text of its own.
  return JSON.parse(JSON.stringify(shape));
}

/** A comment names a constant such as `SERVICE_DEFAULTS.idle`, so that the value is written once. */
function withConstants(text: string): string {
  return text.replace(/SERVICE_DEFAULTS\.(\w+)/g, (whole, name) => {
    if (!Object.hasOwn(SERVICE_DEFAULTS, name)) throw new Error(`A doc comment names ${whole}, which does not exist.`);
    return JSON.stringify(SERVICE_DEFAULTS[name as keyof typeof SERVICE_DEFAULTS]);
  });
}

function defaultIn(tag: string): Shape {
  const text = withConstants(tag);
  return /^(["[\d].*["\]]|[\d.]+|true|false)$/.test(text) ? { default: JSON.parse(text) } : { defaultRule: text };
}

/** Adds each field's meaning and `@default` to the shape, and throws for a field that has no doc comment. */
export function describe(shape: Shape, source: Commented, path = ''): Shape {
  for (const option of shape.anyOf ?? []) describe(option, source, path);
  const entry = shape.items ?? shape.additionalProperties;
  if (entry) describe(entry, source.entry(), path);
  for (const [name, field] of Object.entries(shape.properties ?? {})) {
    const comment = source.field(name);
    field.description = withConstants(meaningOf(comment, path + name));
    if (comment.fallback) Object.assign(field, defaultIn(comment.fallback));
    describe(field, comment, `${path}${name}.`);
  }
  return shape;
}

const NAME_PATTERN = shapeOf(nameSchema).pattern;
const NOUNS: Record<string, string> = { string: 'text', boolean: '`true` or `false`', null: '`null`', object: 'map' };

function numberText(value: number): string {
  return value.toLocaleString('en', { maximumFractionDigits: 9 });
}

function typeText(shape: Shape): string {
  const { type, anyOf, items, minimum, maximum = 0, minItems = 0, maxItems, maxLength } = shape;
  const options = anyOf ?? (Array.isArray(type) ? type.map((one) => ({ type: one })) : undefined);
  if (options) return [...new Set(options.map(typeText))].join(', or ');
  const values = shape.enum ?? (shape.const === undefined ? undefined : [shape.const]);
  if (values) return values.map((value) => `\`${value}\``).join(', ');
  if (items) {
    const count = maxItems ? ` of ${minItems ? `${minItems} to` : 'up to'} ${numberText(maxItems)}` : '';
    return `list${count} (each: ${typeText(items)})`;
  }
  if (shape.pattern === NAME_PATTERN) return 'name';
  if (maxLength) return `text of up to ${numberText(maxLength)} characters`;
  const noun = type === 'integer' ? 'whole number' : (NOUNS[String(type)] ?? String(type));
  return minimum === undefined ? noun : `${noun} from ${numberText(minimum)} to ${numberText(maximum)}`;
}

/** Returns a value as one line of YAML, in a code span. */
export function valueText(value: unknown): string {
  return `\`${JSON.stringify(value).replaceAll('"', '').replace(/[,:]/g, '$& ')}\``;
}

function defaultText({ default: value, defaultRule }: Shape): string | undefined {
  return value === undefined || JSON.stringify(value) === '{}' ? defaultRule : valueText(value);
}

/** Returns a section for each field of the shape, nested ones too. `omit` drops a path with all that is below it. */
export function sections(shape: Shape, omit: (path: string) => boolean = () => false, prefix = ''): string[] {
  const own = Object.entries(shape.properties ?? {}).flatMap(([name, field]) => {
    const path = prefix + name;
    if (omit(path)) return [];
    const fallback = defaultText(field);
    const need = fallback ? `Default: ${fallback}` : shape.required?.includes(name) ? 'Required' : 'Optional';
    const facts = `*Type: ${typeText(field)}. ${need}.*`;
    return [`### \`${path}\`\n\n${facts}\n\n${field.description}`, ...sections(field, omit, `${path}.`)];
  });
  const entries = shape.additionalProperties ? sections(shape.additionalProperties, omit, `${prefix}*.`) : [];
  return [...own, ...entries, ...(shape.anyOf ?? []).flatMap((option) => sections(option, omit, prefix))];
}

/** Returns the shape of a field, or for `*` that of a map's values. */
export function shapeAt(shape: Shape, ...path: string[]): Shape {
  return path.reduce((outer, step) => {
    const inner = step === '*' ? outer.additionalProperties : outer.properties?.[step];
    if (!inner) throw new Error(`The schema has no ${path.join('.')}.`);
    return inner;
  }, shape);
}
