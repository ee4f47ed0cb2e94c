import { type Build, type Runtime, runsContainers, splitEnv } from '../model/build.ts';
import { EdgetideError, messageOf } from '../model/errors.ts';
import { checkGuestFields } from '../model/guest-fields.ts';
import type { RegistryAccess, ResolvedImage } from '../model/image.ts';
import { buildNamed, buildsInUse, type Service } from '../model/service.ts';
import { parseReference } from '../repository/reference.ts';
import { resolveImage } from '../repository/resolve.ts';
import type { ServiceEntry } from './store/catalogue.ts';

export interface Pins {
  /** By build. */
  images: Record<string, ResolvedImage>;
  warnings: string[];
}

export function accessTo(image: string, registries: ReadonlyMap<string, RegistryAccess>): RegistryAccess | undefined {
  try {
    return registries.get(parseReference(image).registry);
  } catch {
    // Docker takes names that are no reference, such as an image's ID.
    return undefined;
  }
}

function checkFit(build: Build, { kind, platforms }: ResolvedImage): void {
  const { runtime, image } = build;
  const guests = platforms.flatMap(({ unikernel }) => unikernel ?? []);
  const own = guests.filter(({ hypervisor }) => hypervisor === runtime);
  if (runsContainers(runtime) ? kind !== 'container' : own.length === 0) {
    const fitting = kind === 'container' ? 'docker' : guests[0]?.hypervisor;
    const remedy = `Use \`runtime: ${fitting}\`, or an image that was made for ${runtime}.`;
    throw new EdgetideError(
      'invalid',
      `${image} is a ${kind} image for ${fitting}, and cannot run on ${runtime}.`,
      remedy,
    );
  }
  for (const guest of own) checkGuestFields({ ...build, env: splitEnv(build.env).plain }, guest);
}

/** Resolves each build's tag to a digest, so that every host runs the same release however the tag moves. */
export async function pinImages(
  service: Service,
  previous: ServiceEntry | undefined,
  registries: ReadonlyMap<string, RegistryAccess>,
): Promise<Pins> {
  const used = buildsInUse(service).map(({ name }) => name);
  const warnings: string[] = [];

  async function resolveOrMakeDo(name: string, image: string, runtime: Runtime): Promise<ResolvedImage | undefined> {
    try {
      return await resolveImage(image, accessTo(image, registries));
    } catch (error) {
      const earlier = previous?.service.builds[name]?.image === image ? previous.images?.[name] : undefined;
      // A container's image may be on the hosts alone; a unikernel's can come only from the registry.
      if (!earlier && !runsContainers(runtime) && used.includes(name)) throw error;
      const outcome = earlier ? 'keeps the digest that it had' : 'is not pinned to a digest';
      warnings.push(`Build ${name} ${outcome}. ${messageOf(error)}`);
      return earlier;
    }
  }

  const pins = Object.keys(service.builds).map(async (name): Promise<[string, ResolvedImage][]> => {
    const build = buildNamed(service, name);
    const resolved = build.image && (await resolveOrMakeDo(name, build.image, build.runtime));
    if (!resolved) return [];
    checkFit(build, resolved);
    return [[name, resolved]];
  });
  return { images: Object.fromEntries((await Promise.all(pins)).flat()), warnings };
}
