import { DEFAULT_SITE, topicOf } from '../../lib/model/events.ts';
import { type Site, unknownSite } from '../../lib/model/site.ts';

/** The sites at one moment. A change makes a new map. */
export class SiteMap {
  /** As they were set; `default` is among them only if it was given a fallback. */
  readonly stored: readonly Site[];
  /** `default` first, and the others by name. */
  readonly all: readonly Site[];
  readonly names: readonly string[];
  /** Whether there is any site but `default`. Until there is, the owner is shown no sites. */
  readonly isDivided: boolean;
  readonly #fallbacks = new Map<string, string[]>();

  constructor(stored: readonly Site[]) {
    this.stored = stored;
    const home = stored.find(({ name }) => name === DEFAULT_SITE) ?? { name: DEFAULT_SITE, networks: [], fallback: [] };
    this.all = [home, ...stored.filter((site) => site !== home).sort((a, b) => (a.name < b.name ? -1 : 1))];
    this.names = this.all.map(({ name }) => name);
    this.isDivided = this.names.length > 1;
    for (const { name, fallback } of this.all) {
      const order = [...new Set([...fallback, ...this.names])];
      this.#fallbacks.set(
        name,
        order.filter((other) => other !== name && this.names.includes(other)),
      );
    }
  }

  has(name: string): boolean {
    return this.#fallbacks.has(name);
  }

  /** The service's topic at each site. */
  topicsOf(service: string): string[] {
    return this.names.map((site) => topicOf({ service, site }));
  }

  /** Refuses a name that no site has. */
  named(name: string): string {
    if (this.has(name)) return name;
    throw unknownSite(name);
  }

  /** Returns the fallbacks that the site names, and then all other sites, since a distant instance beats none. */
  fallbacksOf(name: string): readonly string[] {
    return this.#fallbacks.get(name) ?? [];
  }
}
