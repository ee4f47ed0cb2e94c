import { splitEnv } from '../../lib/model/build.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { checkGuestFields, withImageDefaults } from '../../lib/model/guest-fields.ts';
import type { RegistryAccess, ResolvedImage, UnikernelConfig } from '../../lib/model/image.ts';
import { rumprunConfig } from '../../lib/model/rumprun-config.ts';
import { DEFAULT_RUNTIME, type Runtime, runsContainers, runtimeFor } from '../../lib/model/runtimes.ts';
import { buildNamed, buildsInUse, type NamedBuild, type Service } from '../../lib/model/service.ts';
import { expand } from '../../lib/support/expand.ts';
import { type InspectedImage, inspectImage } from '../../repository/resolve.ts';
import { accessTo, type ServiceEntry } from '../state/index.ts';

export type InspectImage = typeof inspectImage;

export interface Pins {
  /** By build. */
  images: Record<string, ResolvedImage>;
  warnings: string[];
}

/** Throws if the configuration could be too long on some host. What only the host knows is taken at its longest. */
function checkRumprun(service: Service, build: NamedBuild, image: UnikernelConfig, hasDisk: boolean): void {
  const address = '255.255.255.255';
  const { env, command: words } = withImageDefaults({ ...build, env: splitEnv(build.env).plain }, image);
  const variables = {
    ...env,
    EDGETIDE_INSTANCE: `${service.name}-0123456789`,
    EDGETIDE_SERVICE: service.name,
    EDGETIDE_BUILD: build.name,
    EDGETIDE_ADDRESS: address,
    EDGETIDE_GATEWAY: address,
    EDGETIDE_NETMASK: address,
    EDGETIDE_RESOLVER: address,
    EDGETIDE_PREFIX: '24',
    EDGETIDE_PORT: '65535',
    EDGETIDE_MAC: 'ff:ff:ff:ff:ff:ff',
  };
  const command = words.map((word) => expand(word, variables));
  const imageArguments = expand(image.cmdline ?? '', variables);
  rumprunConfig({ ...image, address, prefix: 24, gateway: address, imageArguments, command, env, hasDisk });
}

function checkFit(service: Service, build: NamedBuild, { resolved, withDisk = [] }: InspectedImage): void {
  const { kind, platforms } = resolved;
  const { runtime, image } = build;
  const guests = platforms.flatMap(({ unikernel }) => unikernel ?? []);
  const own = guests.filter(({ hypervisor }) => runtimeFor(hypervisor) === runtime);
  if (runsContainers(runtime) ? kind !== 'container' : own.length === 0) {
    const fitting = guests[0] ? runtimeFor(guests[0].hypervisor) : DEFAULT_RUNTIME;
    const remedy = `Use \`runtime: ${fitting}\`, or an image that was made for ${runtime}.`;
    throw new EdgetideError(
      'invalid',
      `${image} is a ${kind} image for ${fitting}, and cannot run on ${runtime}.`,
      remedy,
    );
  }
  for (const guest of own) {
    checkGuestFields({ ...build, env: splitEnv(build.env).plain }, guest);
    if (guest.flavour === 'rumprun') checkRumprun(service, build, guest, withDisk.includes(guest));
  }
}

/** Resolves each build's tag to a digest, so that every host runs the same release however the tag moves. */
export async function pinImages(
  service: Service,
  previous: ServiceEntry | undefined,
  registries: ReadonlyMap<string, RegistryAccess>,
  inspect: InspectImage = inspectImage,
): Promise<Pins> {
  const used = buildsInUse(service).map(({ name }) => name);
  const warnings: string[] = [];

  async function resolveOrKeep(name: string, image: string, runtime: Runtime): Promise<InspectedImage | undefined> {
    try {
      return await inspect(image, accessTo(image, registries), runsContainers(runtime) ? 'container' : 'unikernel');
    } catch (error) {
      const earlier = previous?.service.builds[name]?.image === image ? previous.images?.[name] : undefined;
      // A container's image may be on the hosts alone; a unikernel's can come only from the registry.
      if (!earlier && !runsContainers(runtime) && used.includes(name)) throw error;
      const outcome = earlier ? 'keeps the digest that it had' : 'is not pinned to a digest';
      warnings.push(`Build ${name} ${outcome}. ${messageOf(error)}`);
      return earlier && { resolved: earlier };
    }
  }

  const pins = Object.keys(service.builds).map(async (name): Promise<[string, ResolvedImage][]> => {
    const build = buildNamed(service, name);
    const inspected = build.image && (await resolveOrKeep(name, build.image, build.runtime));
    if (!inspected) return [];
    checkFit(service, build, inspected);
    return [[name, inspected.resolved]];
  });
  return { images: Object.fromEntries((await Promise.all(pins)).flat()), warnings };
}
