import { EdgetideError } from '../lib/model/errors.ts';
import { HYPERVISORS, type RegistryAccess, type ResolvedImage, type UnikernelConfig } from '../lib/model/image.ts';
import { mapInBatches } from './batches.ts';
import { parseDocument } from './document.ts';
import {
  type Descriptor,
  type Index,
  kindOf,
  MANIFEST_TYPES,
  type Manifest,
  platformSchema,
  totalSize,
} from './manifest.ts';
import { formatReference, parseReference, type Reference } from './reference.ts';
import { ignoreNotFound, Registry } from './registry.ts';
import { RemoteImage } from './remote-image.ts';

type Platform = ResolvedImage['platforms'][number] & { hasDisk?: boolean };

export interface InspectedImage {
  resolved: ResolvedImage;
  /** Those of its platforms' configs that come with a disk. `apply` checks this, and does not store it. */
  withDisk?: UnikernelConfig[];
}

/** For a registry that trickles. Silence ends a request sooner. */
const LIMIT_MS = 25_000;
const SYSTEMS: readonly string[] = ['linux', ...HYPERVISORS];

/** Pins an image to its digest, and says where it can run. It downloads no layer. */
export async function resolveImage(
  image: string,
  access: RegistryAccess | undefined,
  signal?: AbortSignal,
): Promise<ResolvedImage> {
  return (await inspectImage(image, access, signal)).resolved;
}

export async function inspectImage(
  image: string,
  access: RegistryAccess | undefined,
  signal?: AbortSignal,
): Promise<InspectedImage> {
  const reference = parseReference(image);
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(new DOMException('Overdue', 'TimeoutError')), LIMIT_MS);
  try {
    const either = AbortSignal.any(signal ? [signal, limit.signal] : [limit.signal]);
    return await describeImage(new Registry(reference.registry, access, { signal: either }), reference);
  } finally {
    clearTimeout(timer);
    limit.abort();
  }
}

export async function describeImage(registry: Registry, reference: Reference): Promise<InspectedImage> {
  const image = new RemoteImage(registry, reference);
  const { digest, content } = await image.manifest();
  const found = 'manifests' in content ? await platformsOf(image, content) : [await platformOf(image, content)];
  const platforms = found.filter((platform) => platform !== undefined);

  const unikernels = platforms.filter(({ unikernel }) => unikernel).length;
  if (platforms.length === 0) {
    const problem = `${image.name} is neither a Linux container nor a unikernel in Edgetide’s format.`;
    throw new EdgetideError('invalid', problem, 'Name a Linux image, or store a unikernel with `edgetide image push`.');
  }
  if (unikernels > 0 && unikernels < platforms.length) {
    const problem = `${image.name} holds both containers and unikernels.`;
    throw new EdgetideError('invalid', problem, 'Give each kind a tag of its own.');
  }
  const pinned = formatReference({ ...reference, tag: undefined, digest });
  const kind = unikernels > 0 ? 'unikernel' : 'container';
  return {
    resolved: { reference: pinned, kind, platforms: platforms.map(({ hasDisk, ...platform }) => platform) },
    withDisk: platforms.flatMap(({ unikernel, hasDisk }) => (unikernel && hasDisk ? [unikernel] : [])),
  };
}

async function platformsOf(image: RemoteImage, { manifests }: Index): Promise<(Platform | undefined)[]> {
  // Attestations name the system "unknown", so they drop out here.
  const entries = manifests.filter(
    ({ mediaType, platform }) => MANIFEST_TYPES.includes(mediaType) && (!platform || SYSTEMS.includes(platform.os)),
  );
  const platforms = await mapInBatches(entries, async (entry) => {
    // A mirror may hold only some of the platforms that an index lists.
    const child = await image.manifest(entry).catch(ignoreNotFound);
    return child && 'config' in child.content ? platformOf(image, child.content, entry) : undefined;
  });
  // Variants, such as arm/v6 and arm/v7, count once.
  const keys = platforms.map((each) => each && `${each.unikernel?.hypervisor}/${each.architecture}`);
  return platforms.filter((_, position) => keys.indexOf(keys[position]) === position);
}

async function platformOf(image: RemoteImage, manifest: Manifest, entry?: Descriptor): Promise<Platform | undefined> {
  const size = totalSize(manifest.layers);
  const kind = kindOf(manifest, image.name);
  if (kind === undefined) return undefined;
  if (kind === 'unikernel') {
    const { config, parts } = await image.unikernel(manifest, entry);
    return { architecture: config.architecture, size, unikernel: config, hasDisk: parts.disk !== undefined };
  }
  const { os, architecture } =
    entry?.platform ?? parseDocument(platformSchema, await image.config(manifest), `The config of ${image.name}`);
  return os === 'linux' ? { architecture, size } : undefined;
}
