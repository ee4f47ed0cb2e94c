import { z } from 'zod';
import { certificateStatusSchema } from './certificate.ts';
import { EdgetideError } from './errors.ts';
import { nameSchema } from './fields.ts';

export const LARGEST_SECRET_BYTES: number = 64 * 1024;
/** The limit for one build. Its secrets travel with the command that starts an instance, whose size is limited. */
export const MOST_SECRETS = 16;

export const secretReferenceSchema = z.strictObject({
  /** The name of a secret that `edgetide secret set` has stored. */
  secret: nameSchema,
});

/** The values of secrets by name, in base64. */
export const secretValuesSchema = z.record(z.string(), z.base64());
export type SecretValues = z.output<typeof secretValuesSchema>;

export const secretBodySchema = z.union([z.strictObject({ text: z.string() }), z.strictObject({ base64: z.base64() })]);

/** What the API says of a secret. It never gives the value. */
export const secretInfoSchema = z.object({ name: z.string(), changedAt: z.number(), usedBy: z.array(z.string()) });
export type SecretInfo = z.output<typeof secretInfoSchema>;

export const secretSetSchema = secretInfoSchema.extend({
  changed: z.boolean(),
  certificates: z
    .array(certificateStatusSchema)
    .optional()
    .describe('Of the services that name it under `tls`, if any'),
  restarted: z.array(z.string()).optional().describe('The services whose instances hold it; `usedBy` if absent'),
});
export type SecretSet = z.output<typeof secretSetSchema>;

export function checkSecretSize(bytes: number): void {
  if (bytes === 0) throw new EdgetideError('invalid', 'The secret is empty.', 'Give it a value.');
  if (bytes <= LARGEST_SECRET_BYTES) return;
  const problem = `The secret is over the limit of ${LARGEST_SECRET_BYTES / 1024} KiB.`;
  throw new EdgetideError('invalid', problem, 'Put large content in a volume, and only its key in a secret.');
}
