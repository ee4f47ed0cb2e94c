import { DEFAULT_SITE } from '../lib/model/events.ts';
import { bytesOf, NetworkTree } from './client-network.ts';
import { readSiteOption, readSubnet, type SubnetEcho } from './edns-options.ts';
import { FastPath } from './fast-path.ts';
import type { DnsSettings } from './settings.ts';
import { type DnsPatch, type DnsRecord, type DnsSite, entriesOf, type Spill } from './table.ts';
import { Zone } from './zone.ts';

/** The zone as one site's clients see it, with rotations of its own. */
export interface View {
  readonly site: string;
  readonly zone: Zone;
  readonly fastPath: FastPath;
}

/** The view that answers a query, and the client subnet to return with the reply. */
export interface ClientView {
  view: View;
  echo?: SubnetEcho;
  /** The query's client subnet is not valid. */
  malformed?: boolean;
}

function newView(site: string, settings: DnsSettings): View {
  const zone = new Zone(settings);
  return { site, zone, fastPath: new FastPath(zone) };
}

/** One view for each site, and the networks that lead to them. */
export class Views {
  /** For clients in no site's network, which without sites is everyone. */
  readonly fallback: ClientView;
  #views: Map<string, View>;
  #sites: readonly DnsSite[] = [];
  #networks = new NetworkTree<View>();

  constructor(settings: DnsSettings) {
    this.fallback = { view: newView(DEFAULT_SITE, settings) };
    this.#views = new Map([[DEFAULT_SITE, this.fallback.view]]);
  }

  get hasSites(): boolean {
    return this.#sites.length > 0;
  }

  /** Returns the default site's view for a site that has been removed. */
  of(site: string): View {
    return this.#views.get(site) ?? this.fallback.view;
  }

  /** `options` is the data of the query's OPT record. */
  forClient(client: string, options: Buffer | undefined): ClientView {
    if (!this.hasSites) return this.fallback;
    const site = options && readSiteOption(options);
    if (site) return { view: this.of(site) };
    const subnet = options && readSubnet(options);
    if (subnet === 'malformed') return { ...this.fallback, malformed: true };
    const isGiven = subnet !== undefined && subnet.prefix > 0;
    const match = isGiven ? this.#networks.match(subnet.address, subnet.prefix) : this.#networks.match(bytesOf(client));
    const echo = subnet && { option: subnet.option, scope: isGiven ? match.scope : 0 };
    return { view: match.value ?? this.fallback.view, echo };
  }

  amend(patch: DnsPatch, settings: DnsSettings): void {
    if (patch.sites) this.#setSites(patch.sites, settings);
    const patches = this.hasSites ? patchesBySite(patch, this.#sites) : undefined;
    for (const { site, zone, fastPath } of this.#views.values()) {
      for (const name of zone.amend(patches?.get(site) ?? patch)) fastPath.refresh(name);
    }
  }

  configure(settings: DnsSettings): void {
    for (const { zone, fastPath } of this.#views.values()) {
      zone.configure(settings);
      fastPath.refreshAll();
    }
  }

  /** The patch that adds a site holds every name but no static records, so those are copied. */
  #newSiteView(site: string, settings: DnsSettings): View {
    const view = newView(site, settings);
    view.zone.copyStatics(this.fallback.view.zone);
    return view;
  }

  #setSites(sites: readonly DnsSite[], settings: DnsSettings): void {
    const former = this.#views;
    this.#sites = sites;
    this.#views = new Map([[DEFAULT_SITE, this.fallback.view]]);
    this.#networks = new NetworkTree();
    for (const { name, networks } of sites) {
      const view = former.get(name) ?? this.#newSiteView(name, settings);
      this.#views.set(name, view);
      for (const network of networks) this.#networks.add(network, view);
    }
  }
}

/** Splits a patch into one for each site, with the records that its clients are to get. */
function patchesBySite(patch: DnsPatch, sites: readonly DnsSite[]): Map<string, DnsPatch> {
  const split = [...entriesOf(patch).values()].map(({ records, spills }) => {
    const weighted = records.filter(({ weight }) => weight > 0);
    return { spills, bySite: Map.groupBy(weighted, ({ site }) => site) };
  });
  const recordsAt = (site: DnsSite): DnsRecord[] =>
    split.flatMap(({ bySite, spills }) => recordsFor(site, bySite, spills));
  return new Map(sites.map((site) => [site.name, { ...patch, records: recordsAt(site) }]));
}

function recordsFor(site: DnsSite, bySite: Map<string, DnsRecord[]>, spills: Spill[]): DnsRecord[] {
  const shares = spills.find((spill) => spill.site === site.name)?.shares ?? {};
  const shared = Object.entries(shares).flatMap(([server, share]) => {
    const records = bySite.get(server) ?? [];
    const total = records.reduce((sum, { weight }) => sum + weight, 0);
    return records.map((record) => ({ ...record, weight: (share * record.weight) / total }));
  });
  if (shared.length > 0) return shared;
  const nearest = [site.name, ...site.fallback].find((name) => bySite.has(name));
  return nearest === undefined ? [...bySite.values()].flat() : (bySite.get(nearest) ?? []);
}
