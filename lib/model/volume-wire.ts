import { z } from 'zod';
import { buildSchema } from './build.ts';
import { matching } from './fields.ts';
import { registryAccessSchema } from './image.ts';

/** Holds a copy's image and registry as JSON in base64, since the body is the tar and a password suits no URL. */
export const VOLUME_COPY_HEADER = 'edgetide-volume-copy';

export const volumeSourceSchema = matching(
  /^(\/[^:\0]*|[A-Za-z0-9][\w.-]+)$/,
  'must be a volume’s name or a whole path on the host',
);

export const volumeCopySchema = z.object({
  source: volumeSourceSchema,
  /** Docker reaches a volume only through a container. One is made of this image, and never started. */
  image: buildSchema.shape.image.unwrap(),
  registry: registryAccessSchema.optional(),
});
export type VolumeCopy = z.output<typeof volumeCopySchema>;

export const volumePresenceSchema = z.object({ exists: z.boolean() });
export const volumeDeletedSchema = z.object({ deleted: z.boolean() });
export const volumeImportedSchema = z.object({ bytes: z.int().nonnegative() });

export function isHostPath(source: string): boolean {
  return source.startsWith('/');
}
