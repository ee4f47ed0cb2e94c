import type { z } from 'zod';
import { EdgetideError } from '../lib/model/errors.ts';

const REMEDY = 'Check that the name is that of an image in an OCI registry; if so, push the image again.';

/** Reads JSON from a registry. The error names a field but never its value, which may be a secret or a trick. */
export function parseDocument<Schema extends z.ZodType>(schema: Schema, bytes: Buffer, what: string): z.output<Schema> {
  let json: unknown;
  try {
    json = JSON.parse(bytes.toString());
  } catch {
    throw new EdgetideError('invalid', `${what} is not JSON.`, REMEDY);
  }
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  const field = error.issues[0]?.path.map(String).join('.');
  throw new EdgetideError('invalid', `${what} is not valid${field ? ` in its field ${field}` : ''}.`, REMEDY);
}
