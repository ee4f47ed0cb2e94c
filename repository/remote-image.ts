import { EdgetideError } from '../lib/model/errors.ts';
import { checkUnikernel } from '../lib/model/flavour-rules.ts';
import { type UnikernelConfig, unikernelConfigSchema } from '../lib/model/image.ts';
import { checkDigest, DIGEST, digestOf } from './digest.ts';
import { parseDocument } from './document.ts';
import {
  type Descriptor,
  entriesOf,
  INDEX_TYPES,
  type Index,
  MANIFEST_TYPES,
  type Manifest,
  type Parts,
  parseManifest,
  partsOf,
} from './manifest.ts';
import { formatReference, type Reference } from './reference.ts';
import { pullScope, type Registry } from './registry.ts';

export interface Unikernel {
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

  /** What the reference names, or else an entry of its index. */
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

  /** `entry` is what the index said of this manifest, which must be true. */
  async unikernel(manifest: Manifest, entry?: Descriptor): Promise<Unikernel> {
    const parts = partsOf(manifest, this.name);
    const config = parseDocument(unikernelConfigSchema, await this.config(manifest), `The config of ${this.name}`);
    const names = entriesOf(parts).map(([part]) => part);
    checkUnikernel(config, names);
    const listed = entry?.platform;
    if (listed && (listed.os !== config.hypervisor || listed.architecture !== config.architecture)) {
      const truth = `${config.hypervisor}/${config.architecture}`;
      const problem = `The index of ${this.name} lists an image for ${truth} under ${listed.os}/${listed.architecture}.`;
      throw new EdgetideError('invalid', problem, 'Push each platform again with `edgetide image push`.');
    }
    return { config, parts };
  }
}
