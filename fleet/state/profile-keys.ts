import { createHash } from 'node:crypto';
import type { HostInfo } from '../../lib/model/host.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';
import { offerFor } from '../../lib/model/offer.ts';
import { isPlatformFor, type Runtime } from '../../lib/model/runtimes.ts';
import type { ProfileKey, ServiceEntry } from './entries.ts';
import { memoized } from './specs.ts';

const LONGEST_SHOWN = 200;

function digest(...parts: unknown[]): string {
  return createHash('sha256').update(JSON.stringify(parts)).digest('hex').slice(0, 16);
}

/** Returns the image's digest if it has one, since a copy in another registry is the same image. */
export function imageIdentity(image: string): string {
  return image.slice(image.indexOf('@') + 1);
}

export const profileKeyOf: (spec: InstanceSpec) => ProfileKey = memoized((spec) => {
  const { runtime, ociRuntime, runtimeClass, image, command, env, files, cpus, memory, health } = spec;
  return {
    program: digest(runtime, ociRuntime ?? runtimeClass, image === undefined ? command : imageIdentity(image)),
    setup: digest(command, env, files, cpus, memory, health),
    probe: typeof health === 'string' ? health : 'http',
    runtime,
    runs: image ?? String(command?.join(' ')).slice(0, LONGEST_SHOWN),
    measuredAs: `${spec.service}/${spec.build}`,
  };
});

/** Such as "arm64, 4 CPUs, 8Gi". Memory is rounded to a power of two, since kernels keep different amounts back. */
export function kindOfHost(info: HostInfo, runtime?: Runtime): string {
  const offer = (runtime && offerFor(info, runtime)) ?? info.runtimes[0];
  const { cpus, memory } = (runtime && offer?.hardware) ?? info;
  const gibibytes = 2 ** Math.round(Math.log2(memory / 2 ** 30));
  // The same image starts more slowly in a Pod than in Docker on the same machine.
  const engine = offer?.cluster ? 'Kubernetes on ' : '';
  return `${engine}${offer?.architecture ?? info.architecture}, ${cpus} CPU${cpus === 1 ? '' : 's'}, ${gibibytes}Gi`;
}

/** The bytes that the host would download, if the image was found in its registry. */
export function imageSize({ images }: ServiceEntry, spec: InstanceSpec, info: HostInfo): number | undefined {
  const wanted = offerFor(info, spec.runtime)?.architecture;
  const platforms = images && Object.hasOwn(images, spec.build) ? images[spec.build]?.platforms : undefined;
  return platforms?.find((platform) => platform.architecture === wanted && isPlatformFor(spec.runtime, platform))?.size;
}
