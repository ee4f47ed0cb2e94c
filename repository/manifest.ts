import { z } from 'zod';
import { EdgetideError } from '../lib/model/errors.ts';
import { IMAGE_PARTS, type ImagePart } from '../lib/model/image.ts';
import { parseOrNothing } from '../lib/support/parse-json.ts';
import { type Content, DIGEST } from './digest.ts';

export const OCI_MANIFEST = 'application/vnd.oci.image.manifest.v1+json';
export const OCI_INDEX = 'application/vnd.oci.image.index.v1+json';
export const MANIFEST_TYPES: string[] = [OCI_MANIFEST, 'application/vnd.docker.distribution.manifest.v2+json'];
export const INDEX_TYPES: string[] = [OCI_INDEX, 'application/vnd.docker.distribution.manifest.list.v2+json'];

export const UNIKERNEL_CONFIG = 'application/vnd.edgetide.unikernel.config.v1+json';
export const OCI_CONFIG = 'application/vnd.oci.image.config.v1+json';
export const OCI_LAYER = 'application/vnd.oci.image.layer.v1.tar+gzip';
const CONTAINER_CONFIGS = [OCI_CONFIG, 'application/vnd.docker.container.image.v1+json'];

export function layerType(part: ImagePart): string {
  return `application/vnd.edgetide.unikernel.${part}.v1`;
}

export const contentSchema = z.object({ digest: z.string().regex(DIGEST), size: z.int().nonnegative() });
const platformName = z.string().regex(/^[\w.-]{0,32}$/);
export const platformSchema = z.looseObject({ os: platformName, architecture: platformName });

const annotationsSchema = z.record(z.string(), z.string()).optional().catch(undefined);

// Loose, so that an index that is written back keeps what other programs put in it.
const descriptorSchema = z.looseObject({
  ...contentSchema.shape,
  mediaType: z.string(),
  platform: platformSchema.optional(),
  annotations: annotationsSchema,
});
export type Descriptor = z.output<typeof descriptorSchema>;

const documentSchema = z.object({
  schemaVersion: z.literal(2),
  config: descriptorSchema.optional(),
  layers: z.array(descriptorSchema).max(1024).nullish(),
  manifests: z.array(descriptorSchema).max(256).optional(),
  annotations: annotationsSchema,
});

export interface Manifest {
  config: Descriptor;
  layers: Descriptor[];
  annotations?: Record<string, string>;
}

export interface Index {
  manifests: Descriptor[];
}

/**
 * Tells a manifest from an index by their fields, which the digest covers, and not by Content-Type, which it does not.
 */
export function parseManifest(bytes: Buffer, image: string): Manifest | Index {
  const { config, layers, manifests, annotations } = parseDocument(documentSchema, bytes, `The manifest of ${image}`);
  if (manifests && !config && !layers) return { manifests };
  if (config && !manifests) return { config, layers: layers ?? [], annotations };
  throw new EdgetideError('invalid', `The manifest of ${image} is not one image or one index.`, 'Push it again.');
}

/** Returns undefined for anything else that a registry holds, such as a signature or a chart. */
export function kindOf({ config }: Manifest, image: string): 'container' | 'unikernel' | undefined {
  if (config.mediaType === UNIKERNEL_CONFIG) return 'unikernel';
  if (config.mediaType.startsWith('application/vnd.edgetide.unikernel.')) throw newerFormat(image);
  return CONTAINER_CONFIGS.includes(config.mediaType) ? 'container' : undefined;
}

export type Parts = Partial<Record<ImagePart, Content>>;

/** A layer's media type alone says what it is. Titles and other annotations are never read. */
export function partsOf({ layers }: Manifest, image: string): Parts {
  const parts: Parts = {};
  for (const { mediaType, digest, size } of layers) {
    const part = IMAGE_PARTS.find((each) => layerType(each) === mediaType);
    if (!part) throw newerFormat(image);
    if (parts[part] || size === 0) {
      const problem = `The image ${image} has ${size === 0 ? 'an empty' : 'more than one'} ${part} file.`;
      throw new EdgetideError('invalid', problem, 'Push it again with `edgetide image push`.');
    }
    parts[part] = { digest, size };
  }
  return parts;
}

export function entriesOf<Value>(parts: Partial<Record<ImagePart, Value>>): [ImagePart, Value][] {
  return Object.entries(parts) as [ImagePart, Value][];
}

export function totalSize(contents: readonly Content[]): number {
  return contents.reduce((sum, { size }) => sum + size, 0);
}

function newerFormat(image: string): EdgetideError {
  const problem = `The image ${image} has a part in a format that this Edgetide cannot read.`;
  return new EdgetideError('invalid', problem, 'Upgrade Edgetide, or push the image again with this version.');
}

/** Parses JSON from a registry. An error names the field but never its value, which may be secret or hostile. */
export function parseDocument<Schema extends z.ZodType>(schema: Schema, bytes: Buffer, what: string): z.output<Schema> {
  const remedy = 'Check that the name is that of an image in an OCI registry; if so, push the image again.';
  const json = parseOrNothing(bytes.toString());
  if (json === undefined) throw new EdgetideError('invalid', `${what} is not JSON.`, remedy);
  const { data, error } = schema.safeParse(json);
  if (!error) return data;
  const field = error.issues[0]?.path.map(String).join('.');
  throw new EdgetideError('invalid', `${what} is not valid${field ? ` in its field ${field}` : ''}.`, remedy);
}
