import { EdgetideError } from '../lib/model/errors.ts';
import { checkUnikernel } from '../lib/model/flavour-rules.ts';
import { type Hypervisor, type UnikernelConfig, unikernelConfigSchema } from '../lib/model/image.ts';
import { checkDigest, DIGEST, digestOf } from './digest.ts';
import {
  type Descriptor,
  entriesOf,
  INDEX_TYPES,
  type Index,
  kindOf,
  MANIFEST_TYPES,
  type Manifest,
  type Parts,
  parseDocument,
  parseManifest,
  partsOf,
} from './manifest.ts';
import { formatReference, type Reference } from './reference.ts';
import { pullScope, type Registry } from './registry.ts';

interface Unikernel {
  config: UnikernelConfig;
  parts: Parts;
}

/** Reads the small documents that describe one image, and verifies each against its digest. */
export class RemoteImage {
  readonly name: string;
  readonly #registry: Registry;
  readonly #reference: Reference;

  constructor(registry: Registry, reference: Reference) {
    this.name = formatReference(reference);
    this.#registry = registry;
    this.#reference = reference;
  }

  /** Fetches the manifest or index that the reference names, or with `entry`, that entry of its index. */
  async manifest(entry?: Descriptor): Promise<{ digest: string; size: number; content: Manifest | Index }> {
    const { repository, tag, digest: pinned } = this.#reference;
    const wanted = entry?.digest ?? pinned;
    const { bytes, response } = await this.#registry.document(`./${repository}/manifests/${wanted ?? tag}`, {
      scope: pullScope(repository),
      what: `the image ${repository}${wanted ? `@${wanted}` : `:${tag}`}`,
      headers: { accept: [...MANIFEST_TYPES, ...INDEX_TYPES].join(', ') },
    });
    const digest = digestOf(bytes);
    const what = `The manifest of ${this.name}`;
    if (wanted) checkDigest(what, digest, wanted);
    const content = parseManifest(bytes, this.name);
    const claimed = String(response.headers['docker-content-digest']);
    if (!wanted && DIGEST.test(claimed)) checkDigest(what, digest, claimed);
    return { digest, size: bytes.length, content };
  }

  async config({ config }: Manifest): Promise<Buffer> {
    const { repository } = this.#reference;
    const request = { scope: pullScope(repository), what: `the config of ${this.name}` };
    const { bytes } = await this.#registry.document(`./${repository}/blobs/${config.digest}`, request);
    checkDigest(`The config of ${this.name}`, digestOf(bytes), config.digest);
    return bytes;
  }

  /** Reads a unikernel's config and parts. Throws if its index's `entry` gives it the wrong platform. */
  async unikernel(manifest: Manifest, entry?: Descriptor): Promise<Unikernel> {
    const parts = partsOf(manifest, this.name);
    const config = parseDocument(unikernelConfigSchema, await this.config(manifest), `The config of ${this.name}`);
    const names = entriesOf(parts).map(([part]) => part);
    checkUnikernel(config, names);
    const listed = entry?.platform;
    if (listed && !isFor(entry, config)) {
      const actual = `${config.hypervisor}/${config.architecture}`;
      const problem = `The index of ${this.name} lists an image for ${actual} under ${listed.os}/${listed.architecture}.`;
      throw new EdgetideError('invalid', problem, 'Push each platform again with `edgetide image push`.');
    }
    return { config, parts };
  }
}

/** What one runtime of a host can boot. */
export interface Platform {
  hypervisor: Hypervisor;
  /** Taken where an image has nothing for `hypervisor`. */
  secondChoice?: Hypervisor;
  architecture: string;
}

export function isFor({ platform }: Descriptor, { hypervisor, architecture }: Platform): boolean {
  return platform?.os === hypervisor && platform.architecture === architecture;
}

/** Returns the unikernel of `image` that runs on `platform`, or throws with what it has instead. */
export async function findUnikernel(image: RemoteImage, platform: Platform): Promise<Unikernel> {
  const { hypervisor, architecture } = platform;
  const wrongPlatform = (others: string[]): EdgetideError => {
    const problem = `The image ${image.name} is for ${others.join(', ') || 'no platform'}, not for ${hypervisor}/${architecture}.`;
    const remedy = `Add one with \`edgetide image push --add --hypervisor ${hypervisor} --arch ${architecture}\`, and apply again.`;
    return new EdgetideError('invalid', problem, remedy);
  };
  const notUnikernel = (kind?: 'container'): EdgetideError => {
    const problem = `The image ${image.name} is ${kind ? 'a container image, ' : ''}not a unikernel.`;
    const remedy = `${kind ? 'Run it with `runtime: docker`, or store' : 'Store'} a unikernel with \`edgetide image push\`.`;
    return new EdgetideError('invalid', problem, remedy);
  };

  let { content } = await image.manifest();
  let entry: Descriptor | undefined;
  if ('manifests' in content) {
    entry = content.manifests.find((each) => isFor(each, platform));
    if (!entry) {
      const listed = content.manifests.flatMap((each) => each.platform ?? []);
      if (listed.some(({ os }) => os === 'linux')) throw notUnikernel('container');
      throw wrongPlatform(listed.map((each) => `${each.os}/${each.architecture}`));
    }
    ({ content } = await image.manifest(entry));
  }
  if ('manifests' in content) throw notUnikernel();
  const kind = kindOf(content, image.name);
  if (kind !== 'unikernel') throw notUnikernel(kind);

  const unikernel = await image.unikernel(content, entry);
  const { config } = unikernel;
  if (config.hypervisor === hypervisor && config.architecture === architecture) return unikernel;
  throw wrongPlatform([`${config.hypervisor}/${config.architecture}`]);
}
