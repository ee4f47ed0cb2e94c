import { DEFAULT_SITE } from '../lib/model/events.ts';
import { bytesOf } from './client-network.ts';
import { readSubnet, type SubnetEcho } from './client-subnet.ts';
import { FastPath } from './fast-path.ts';
import { NetworkTree } from './network-tree.ts';
import type { DnsSettings } from './settings.ts';
import { readSiteOption } from './site-option.ts';
import { patchesBySite } from './site-records.ts';
import type { DnsPatch, DnsSite } from './table.ts';
import { Zone } from './zone.ts';

/** The zone as one site's clients see it, with rotations of its own. */
export interface View {
  readonly site: string;
  readonly zone: Zone;
  readonly fastPath: FastPath;
}

/** Whose query it is. */
export interface Origin {
  view: View;
  echo?: SubnetEcho;
  /** Its client subnet is not valid. */
  malformed?: boolean;
}

function newView(site: string, settings: DnsSettings): View {
  const zone = new Zone(settings);
  return { site, zone, fastPath: new FastPath(zone) };
}

/** One view for each site, and the networks that lead to them. */
export class Views {
  /** Of clients in no site's network, which without sites is everyone. */
  readonly home: Origin;
  #views: Map<string, View>;
  #sites: readonly DnsSite[] = [];
  #networks = new NetworkTree<View>();

  constructor(settings: DnsSettings) {
    this.home = { view: newView(DEFAULT_SITE, settings) };
    this.#views = new Map([[DEFAULT_SITE, this.home.view]]);
  }

  get hasSites(): boolean {
    return this.#sites.length > 0;
  }

  /** A site that has gone leaves its clients to the default. */
  of(site: string): View {
    return this.#views.get(site) ?? this.home.view;
  }

  /** `options` is the data of the query's OPT record. */
  originOf(client: string, options: Buffer | undefined): Origin {
    if (!this.hasSites) return this.home;
    const site = options && readSiteOption(options);
    if (site) return { view: this.of(site) };
    const subnet = options && readSubnet(options);
    if (subnet === 'malformed') return { ...this.home, malformed: true };
    const isGiven = subnet !== undefined && subnet.prefix > 0;
    const match = isGiven ? this.#networks.match(subnet.address, subnet.prefix) : this.#networks.match(bytesOf(client));
    const echo = subnet && { option: subnet.option, scope: isGiven ? match.scope : 0 };
    return { view: match.value ?? this.home.view, echo };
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

  /** The patch that brings a site holds every name, but not the static records. */
  #newSiteView(site: string, settings: DnsSettings): View {
    const view = newView(site, settings);
    view.zone.copyStatics(this.home.view.zone);
    return view;
  }

  #setSites(sites: readonly DnsSite[], settings: DnsSettings): void {
    const former = this.#views;
    this.#sites = sites;
    this.#views = new Map([[DEFAULT_SITE, this.home.view]]);
    this.#networks = new NetworkTree();
    for (const { name, networks } of sites) {
      const view = former.get(name) ?? this.#newSiteView(name, settings);
      this.#views.set(name, view);
      for (const network of networks) this.#networks.add(network, view);
    }
  }
}
