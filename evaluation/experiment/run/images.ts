import type { Client } from '../../../lib/client/client.ts';
import { MOST_EVICTIONS } from '../../../lib/model/host-controls.ts';
import { runtimeOf } from '../../../lib/model/runtimes.ts';
import type { Result } from '../results/result.ts';
import type { ScenarioFile } from '../scenario/file.ts';
import type { ExperimentService } from './service.ts';
import type { PlacedVariant, Variant } from './variants.ts';

/** Decides, for each run, whether a host has the image or must pull it. */
export class HostImages {
  readonly #client: Client;
  readonly #service: ExperimentService;
  readonly #variants: Variant[];
  /** The variants whose images each host is known to have. */
  readonly #held = new Map<string, Set<Variant>>();

  constructor(client: Client, service: ExperimentService, variants: Variant[]) {
    this.#client = client;
    this.#service = service;
    this.#variants = variants;
  }

  /** Has the fleet check every variant, and pins each image to its digest, so that a tag that moves changes nothing. */
  async resolve({ refusal }: ScenarioFile): Promise<Result['images']> {
    const images: Result['images'] = [];
    for (const variant of this.#variants) {
      const { name, size, build } = variant;
      const applied = await this.#service.define([{ variant, hosts: variant.hosts }]).catch((error: Error) => {
        throw refusal(['builds', name], 'is refused by the orchestrator', error.message);
      });
      if (!build.image) continue;
      const resolved = applied.images?.main;
      if (!resolved) {
        const remedy = `${applied.warnings[0]} Sample images are pushed by \`edgetide experiment images --size ${size}\`.`;
        throw refusal(['builds', name], `has no image for ${size} MB that can be found`, remedy);
      }
      build.image = resolved.reference;
      images.push({ build: name, size, reference: resolved.reference, bytes: resolved.platforms[0]?.size });
    }
    return images;
  }

  /** Puts the image on its hosts by starting it there once, unmeasured. */
  async preload({ variant, hosts }: PlacedVariant, signal: AbortSignal): Promise<void> {
    for (const host of variant.build.image ? hosts : []) {
      if (this.#held.get(host)?.has(variant)) continue;
      await this.#service.define([{ variant, hosts: [host] }]);
      await this.#service.start(1, signal);
      await this.#service.stop(signal);
      this.#held.set(host, new Set(this.#held.get(host)).add(variant));
    }
  }

  /** Removes all of the scenario's images, because those of other sizes would keep shared layers. Returns warnings. */
  async evict({ variant, hosts }: PlacedVariant): Promise<string[]> {
    const { runtime } = variant.build;
    if (runtimeOf(runtime).imageStore === 'nodes')
      return ['A cluster’s nodes keep their images, so only its first start pulls.'];
    const images = this.#variants.flatMap(({ build: { image, ...build } }) =>
      image && build.runtime === runtime ? { runtime, image } : [],
    );
    const warnings: string[] = [];
    for (const host of images.length > 0 ? hosts : []) {
      this.#held.delete(host);
      let sharedBytes = 0;
      for (let first = 0; first < images.length; first += MOST_EVICTIONS) {
        ({ sharedBytes } = await this.#client.evictImages(host, images.slice(first, first + MOST_EVICTIONS)));
      }
      if (sharedBytes > 0) warnings.push(`Other images on ${host} keep layers there, so a pull is short of those.`);
    }
    return warnings;
  }
}
