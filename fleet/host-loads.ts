import { type Instance, isActive } from '../lib/model/instance.ts';
import { siteOfHost } from '../lib/model/site.ts';
import type { FleetParts } from './control/reconciler.ts';

/** Each host's starting and ready instances, counted as they change. */
export class HostLoads {
  readonly #hosts: FleetParts['hosts'];
  readonly #loads = new Map<string, number>();
  #order: string[] | undefined;
  #isSorted = false;
  #sites = new Map<string, string>();
  #bySite: Map<string | undefined, string[]> | undefined;

  constructor({ hosts, book }: Pick<FleetParts, 'hosts' | 'book'>) {
    this.#hosts = hosts;
    for (const instance of book.services().flatMap((service) => book.ofService(service))) this.#add(instance, 1);
  }

  of(host: string): number {
    return this.#loads.get(host) ?? 0;
  }

  /** Ties go by name. The list is kept between calls, since one that is nearly in order sorts in a single pass. */
  emptiestFirst(site?: string): readonly string[] {
    if (!this.#order) this.#sites = new Map(this.#hosts.all().map((host) => [host.name, siteOfHost(host)]));
    this.#order ??= [...this.#sites.keys()];
    if (!this.#isSorted) {
      this.#order.sort((a, b) => this.of(a) - this.of(b) || (a < b ? -1 : 1));
      this.#bySite = undefined;
    }
    this.#isSorted = true;
    if (site === undefined) return this.#order;
    this.#bySite ??= Map.groupBy(this.#order, (name) => this.#sites.get(name));
    return this.#bySite.get(site) ?? [];
  }

  observe(before: Instance | undefined, after: Instance | undefined): void {
    if (before) this.#add(before, -1);
    if (after) this.#add(after, 1);
  }

  hostsChanged(): void {
    this.#order = undefined;
    this.#isSorted = false;
  }

  #add(instance: Instance, by: 1 | -1): void {
    if (!isActive(instance)) return;
    const load = this.of(instance.host) + by;
    if (load > 0) this.#loads.set(instance.host, load);
    else this.#loads.delete(instance.host);
    this.#isSorted = false;
  }
}
