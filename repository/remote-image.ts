import type { z } from 'zod';
import { EdgetideError } from '../lib/model/errors.ts';
import { checkUnikernel } from '../lib/model/flavour-rules.ts';
import { type Hypervisor, type UnikernelConfig, unikernelConfigSchema } from '../lib/model/image.ts';
import { type Content, checkDigest, DIGEST, digestOf } from './digest.ts';
import {
  type Descriptor,
  entriesOf,
  INDEX_TYPES,
  type Index,
  MANIFEST_TYPES,
  type Manifest,
  type Parts,
  parseDocument,
  parseManifest,
  partsOf,
} from './manifest.ts';
import { formatReference, type Reference } from './reference.ts';
import { pullScope, type Registry } from './registry.ts';

/** A unikernel in Edgetide's own format, whose every layer is one file. */
export interface PlainUnikernel {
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

  /** Fetches a blob that is small enough to hold. `name` has no article: "config". */
  async blob({ digest }: Content, name: string): Promise<Buffer> {
    const { repository } = this.#reference;
    const request = { scope: pullScope(repository), what: `the ${name} of ${this.name}` };
    const { bytes } = await this.#registry.document(`./${repository}/blobs/${digest}`, request);
    checkDigest(`The ${name} of ${this.name}`, digestOf(bytes), digest);
    return bytes;
  }

  async config<Schema extends z.ZodType>({ config }: Manifest, schema: Schema): Promise<z.output<Schema>> {
    return parseDocument(schema, await this.blob(config, 'config'), `The config of ${this.name}`);
  }

  /** Reads a unikernel's config and parts. Throws if its index's `entry` gives it the wrong platform. */
  async unikernel(manifest: Manifest, entry?: Descriptor): Promise<PlainUnikernel> {
    const parts = partsOf(manifest, this.name);
    const config = await this.config(manifest, unikernelConfigSchema);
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

export function isFor(
  { platform }: Descriptor,
  { hypervisor, architecture }: Pick<UnikernelConfig, 'hypervisor' | 'architecture'>,
): boolean {
  return platform?.os === hypervisor && platform.architecture === architecture;
}

/** What one runtime of a host can boot. */
export interface Platform {
  hypervisor: Hypervisor;
  /** Taken where an image has nothing for `hypervisor`. */
  secondChoice?: Hypervisor;
  architecture: string;
}
