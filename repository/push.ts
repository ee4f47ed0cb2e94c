import { EdgetideError } from '../lib/model/errors.ts';
import { checkUnikernel } from '../lib/model/flavour-rules.ts';
import {
  HYPERVISORS,
  IMAGE_PARTS,
  type ImagePart,
  type RegistryAccess,
  type UnikernelConfig,
} from '../lib/model/image.ts';
import { checkDigest, DIGEST } from './digest.ts';
import { isFor } from './find-unikernel.ts';
import {
  type Descriptor,
  kindOf,
  layerType,
  OCI_INDEX,
  OCI_MANIFEST,
  totalSize,
  UNIKERNEL_CONFIG,
} from './manifest.ts';
import { formatReference, parseReference, type Reference } from './reference.ts';
import { ignoreNotFound, Registry } from './registry.ts';
import { RemoteImage } from './remote-image.ts';
import { fileBlob, jsonBlob, type LocalBlob, pushScope, uploadBlob } from './upload.ts';

export interface PushProgress {
  part: ImagePart;
  stage: 'reading' | 'sending' | 'sent' | 'present';
  done: number;
  size: number;
}

export interface Push {
  config: UnikernelConfig;
  files: Partial<Record<ImagePart, string>>;
  /** Keep the tag's other platforms. */
  add?: boolean;
  onProgress?(progress: PushProgress): void;
}

export interface Pushed {
  /** By digest, of the index if there is one. */
  reference: string;
  /** Of this platform's files. */
  size: number;
  /** All that the tag now has, such as "xen/amd64". */
  platforms: string[];
}

/** Stores a unikernel under a tag. The tag moves last, so a push that fails leaves it as it was. */
export async function pushImage(image: string, access: RegistryAccess | undefined, push: Push): Promise<Pushed> {
  const { config, files, add, onProgress } = push;
  const { reference, registry } = pushTarget(image, access);
  const { repository, tag } = reference;
  const parts = IMAGE_PARTS.filter((part) => files[part] !== undefined);
  checkUnikernel(config, parts);
  const blobs = new Map<ImagePart, LocalBlob>();
  for (const part of parts) {
    const onRead = (done: number, size: number): void => onProgress?.({ part, stage: 'reading', done, size });
    blobs.set(part, await fileBlob(part, files[part] ?? '', onRead));
  }

  // Only to refuse early. The tag is read again after the upload, since another push may have added to it.
  if (add) await entriesUnder(registry, reference);
  for (const [part, blob] of blobs) {
    const onSent = (done: number, size: number): void => onProgress?.({ part, stage: 'sending', done, size });
    const stage = (await uploadBlob(registry, repository, blob, onSent)) ? 'sent' : 'present';
    onProgress?.({ part, stage, done: blob.size, size: blob.size });
  }
  const configBlob = jsonBlob(config);
  await uploadBlob(registry, repository, configBlob);

  const layers = [...blobs].map(([part, blob]) => ({
    ...describe(layerType(part), blob),
    annotations: { 'org.opencontainers.image.title': part },
  }));
  const manifest = { mediaType: OCI_MANIFEST, config: describe(UNIKERNEL_CONFIG, configBlob), layers };
  let top = await putManifest(registry, repository, manifest, add ? undefined : tag);
  let manifests: Descriptor[] = [{ ...top, platform: platformOf(config) }];
  if (add) {
    const others = (await entriesUnder(registry, reference)).filter((entry) => !isFor(entry, config));
    // Sorted, so that the digest does not depend on the order of the pushes.
    manifests = [...others, ...manifests].sort((a, b) => nameOf(a).localeCompare(nameOf(b), 'en'));
    const index = { mediaType: OCI_INDEX, manifests };
    top = await putManifest(registry, repository, index, tag);
  }
  const pinned = formatReference({ ...reference, tag: undefined, digest: top.digest });
  return { reference: pinned, size: totalSize(layers), platforms: manifests.map(nameOf) };
}

export function pushTarget(
  image: string,
  access: RegistryAccess | undefined,
): { reference: Reference; registry: Registry } {
  const reference = parseReference(image);
  if (!reference.tag || reference.digest) {
    throw new EdgetideError('invalid', 'An image cannot be pushed to a digest.', 'Give a tag, as in web:1.');
  }
  return { reference, registry: new Registry(reference.registry, access, { silenceMs: 30_000 }) };
}

export function describe(mediaType: string, { digest, size }: LocalBlob): Descriptor {
  return { mediaType, digest, size };
}

function platformOf({ hypervisor, architecture }: UnikernelConfig): Descriptor['platform'] {
  return { os: hypervisor, architecture };
}

function nameOf({ platform }: Descriptor): string {
  return `${platform?.os}/${platform?.architecture}`;
}

export async function putManifest(
  registry: Registry,
  repository: string,
  fields: { mediaType: string },
  tag: string | undefined,
): Promise<Descriptor> {
  const blob = jsonBlob({ schemaVersion: 2, ...fields });
  const { response } = await registry.document(`./${repository}/manifests/${tag ?? blob.digest}`, {
    scope: pushScope(repository),
    what: `uploads to ${repository}`,
    method: 'PUT',
    headers: { 'content-type': fields.mediaType, 'content-length': blob.size },
    body: blob.read,
  });
  const stored = String(response.headers['docker-content-digest']);
  if (DIGEST.test(stored)) checkDigest(`The manifest that ${registry.name} stored`, stored, blob.digest);
  return describe(fields.mediaType, blob);
}

/** What a tag holds now, as the entries of an index. */
async function entriesUnder(registry: Registry, reference: Reference): Promise<Descriptor[]> {
  const image = new RemoteImage(registry, reference);
  const found = await image.manifest().catch(ignoreNotFound);
  if (!found) return [];
  const { content, digest, size } = found;
  if ('manifests' in content) {
    if (content.manifests.every(({ platform }) => HYPERVISORS.some((name) => name === platform?.os))) {
      return content.manifests;
    }
  } else if (kindOf(content, image.name) === 'unikernel') {
    const { config } = await image.unikernel(content);
    return [{ mediaType: OCI_MANIFEST, digest, size, platform: platformOf(config) }];
  }
  const problem = `${image.name} is not a unikernel, so no platform can be added to it.`;
  throw new EdgetideError('conflict', problem, 'Use another tag, or leave out --add to replace it.');
}
