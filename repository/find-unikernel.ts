import { EdgetideError } from '../lib/model/errors.ts';
import type { Hypervisor } from '../lib/model/image.ts';
import { type Descriptor, kindOf } from './manifest.ts';
import type { RemoteImage, Unikernel } from './remote-image.ts';

export interface Platform {
  hypervisor: Hypervisor;
  architecture: string;
}

export function isFor({ platform }: Descriptor, { hypervisor, architecture }: Platform): boolean {
  return platform?.os === hypervisor && platform.architecture === architecture;
}

/** The one unikernel of `image` that runs on `platform`. */
export async function findUnikernel(image: RemoteImage, platform: Platform): Promise<Unikernel> {
  const { hypervisor, architecture } = platform;
  const lacking = (others: string[]): EdgetideError =>
    new EdgetideError(
      'invalid',
      `The image ${image.name} is for ${others.join(', ') || 'no platform'}, not for ${hypervisor}/${architecture}.`,
      `Add one with \`edgetide image push --add --hypervisor ${hypervisor} --arch ${architecture}\`, and apply again.`,
    );
  const foreign = (kind: string | undefined): EdgetideError =>
    new EdgetideError(
      'invalid',
      `The image ${image.name} is ${kind ? 'a container image, ' : ''}not a unikernel.`,
      `${kind ? 'Run it with `runtime: docker`, or store' : 'Store'} a unikernel with \`edgetide image push\`.`,
    );

  let { content } = await image.manifest();
  let entry: Descriptor | undefined;
  if ('manifests' in content) {
    entry = content.manifests.find((each) => isFor(each, platform));
    if (!entry) {
      const listed = content.manifests.flatMap((each) => each.platform ?? []);
      if (listed.some(({ os }) => os === 'linux')) throw foreign('container');
      throw lacking(listed.map((each) => `${each.os}/${each.architecture}`));
    }
    ({ content } = await image.manifest(entry));
  }
  if ('manifests' in content) throw foreign(undefined);
  const kind = kindOf(content, image.name);
  if (kind !== 'unikernel') throw foreign(kind);

  const unikernel = await image.unikernel(content, entry);
  const { config } = unikernel;
  if (config.hypervisor === hypervisor && config.architecture === architecture) return unikernel;
  throw lacking([`${config.hypervisor}/${config.architecture}`]);
}
