import { EdgetideError } from '../lib/model/errors.ts';
import { HYPERVISORS, type RegistryAccess, type ResolvedImage, type UnikernelConfig } from '../lib/model/image.ts';
import { ignoreNotFound } from './failures.ts';
import {
  type Descriptor,
  type Index,
  kindOf,
  MANIFEST_TYPES,
  type Manifest,
  parseDocument,
  platformSchema,
  totalSize,
} from './manifest.ts';
import { parseReference, pinnedTo, type Reference } from './reference.ts';
import { mapInBatches, Registry, withTimeLimit } from './registry.ts';
import { RemoteImage } from './remote-image.ts';

type FoundPlatform = ResolvedImage['platforms'][number] & { hasDisk?: boolean };

export interface InspectedImage {
  resolved: ResolvedImage;
  /** The configs of the platforms that come with a disk. `apply` checks this, and does not store it. */
  withDisk?: UnikernelConfig[];
}

/** Limits a registry that answers very slowly. One that is silent fails sooner. */
const LIMIT_MS = 25_000;
const SYSTEMS: readonly string[] = ['linux', ...HYPERVISORS];

/** Pins an image to its digest, and says where it can run. It downloads no layer. */
export async function inspectImage(
  image: string,
  access: RegistryAccess | undefined,
  signal?: AbortSignal,
): Promise<InspectedImage> {
  const reference = parseReference(image);
  return withTimeLimit(LIMIT_MS, (limit) => {
    const either = signal ? AbortSignal.any([signal, limit]) : limit;
    return describeImage(new Registry(reference.registry, access, { signal: either }), reference);
  });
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
  const pinned = pinnedTo(digest, reference);
  const kind = unikernels > 0 ? 'unikernel' : 'container';
  return {
    resolved: { reference: pinned, kind, platforms: platforms.map(({ hasDisk, ...platform }) => platform) },
    withDisk: platforms.flatMap(({ unikernel, hasDisk }) => (unikernel && hasDisk ? [unikernel] : [])),
  };
}

async function platformsOf(image: RemoteImage, { manifests }: Index): Promise<(FoundPlatform | undefined)[]> {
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

async function platformOf(
  image: RemoteImage,
  manifest: Manifest,
  entry?: Descriptor,
): Promise<FoundPlatform | undefined> {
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
