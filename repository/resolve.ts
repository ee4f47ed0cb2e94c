import { EdgetideError } from '../lib/model/errors.ts';
import type { RegistryAccess, ResolvedImage, UnikernelConfig } from '../lib/model/image.ts';
import { parseReference, pinnedTo, type Reference } from './reference.ts';
import { Registry, withTimeLimit } from './registry.ts';
import { RemoteImage } from './remote-image.ts';
import { type ImageKind, variantsOf } from './variants.ts';

export interface InspectedImage {
  resolved: ResolvedImage;
  /** The configs of the platforms that come with a disk. `apply` checks this, and does not store it. */
  withDisk?: UnikernelConfig[];
}

/** Limits a registry that answers very slowly. One that is silent fails sooner. */
const LIMIT_MS = 25_000;

/**
 * Pins an image to its digest, and says where it can run. A urunc image is of both kinds, and is read as the `wanted`
 * one.
 */
export async function inspectImage(
  image: string,
  access: RegistryAccess | undefined,
  wanted?: ImageKind,
  signal?: AbortSignal,
): Promise<InspectedImage> {
  const reference = parseReference(image);
  return withTimeLimit(LIMIT_MS, (limit) => {
    const either = signal ? AbortSignal.any([signal, limit]) : limit;
    return describeImage(new Registry(reference.registry, access, { signal: either }), reference, wanted);
  });
}

export async function describeImage(
  registry: Registry,
  reference: Reference,
  wanted?: ImageKind,
): Promise<InspectedImage> {
  const image = new RemoteImage(registry, reference);
  const { digest, content } = await image.manifest();
  const variants = await variantsOf(image, content, wanted);
  const unikernels = variants.flatMap(({ unikernel }) => unikernel ?? []);
  if (variants.length === 0) {
    const problem = `${image.name} is neither a Linux container nor a unikernel in a layout that Edgetide knows.`;
    const remedy = 'Name a Linux image, one from `kraft pkg` or for urunc, or store one with `edgetide image push`.';
    throw new EdgetideError('invalid', problem, remedy);
  }
  if (unikernels.length > 0 && unikernels.length < variants.length) {
    const problem = `${image.name} holds both containers and unikernels.`;
    throw new EdgetideError('invalid', problem, 'Give each kind a tag of its own.');
  }
  const platforms = variants.map(({ unikernel, ...rest }) =>
    unikernel ? { ...rest, unikernel: unikernel.config } : rest,
  );
  const kind = unikernels.length > 0 ? 'unikernel' : 'container';
  return {
    resolved: { reference: pinnedTo(digest, reference), kind, platforms },
    withDisk: unikernels.filter((each) => ('parts' in each ? each.parts : each.paths).disk).map(({ config }) => config),
  };
}
