import type { z } from 'zod';

/** Plain assignability overlooks an optional field that only one side has, so every field is made a required one. */
type Spelt<Value> = Value extends object ? { [Key in keyof Required<Value>]: Spelt<Value[Key]> } : Value;

type Check<Type, Output> = [Spelt<Type>, Type] extends [Spelt<Output>, Output]
  ? [Spelt<Output>, Output] extends [Spelt<Type>, Type]
    ? unknown
    : { 'the schema lacks a field of the type, or allows more in one': Exclude<keyof Type, keyof Output> }
  : { 'the type lacks a field of the schema, or allows more in one': Exclude<keyof Output, keyof Type> };

/** `schemaFor<Type>()(schema)` gives the schema back, and compiles only while the two have the very same fields. */
export function schemaFor<Type>(): <Schema extends z.ZodType>(
  schema: Schema & Check<Type, z.output<Schema>>,
) => Schema {
  return (schema) => schema;
}
