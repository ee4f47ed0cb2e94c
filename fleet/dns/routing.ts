import { isDeepStrictEqual } from 'node:util';
import { type Shares, type SiteRoute, shareAt } from '../scheduler/index.ts';

interface Routes {
  siteRoutes: ReadonlyMap<string, SiteRoute>;
  /** When `spent` was last brought up to date. */
  at: number;
  /** By client site and serving site: share times milliseconds, in this interval. */
  spent: Map<string, Shares>;
}

/** Where DNS sends each site's clients, now and over the interval. Times are monotonic. */
export class Routing {
  readonly #services = new Map<string, Routes>();

  siteRoutes(service: string): ReadonlyMap<string, SiteRoute> {
    return this.#services.get(service)?.siteRoutes ?? new Map();
  }

  shares(service: string, site: string): Shares {
    return this.siteRoutes(service).get(site)?.shares ?? { [site]: 1 };
  }

  /** Returns whether the shares have changed, so that DNS must be told. A service with no flows is forgotten. */
  set(service: string, siteRoutes: ReadonlyMap<string, SiteRoute>, now: number): boolean {
    if (siteRoutes.size === 0) return this.#services.delete(service);
    const last = this.#services.get(service);
    if (last) catchUp(last, now);
    this.#services.set(service, { siteRoutes, at: now, spent: last?.spent ?? new Map() });
    return [...siteRoutes].some(
      ([site, { shares }]) => !isDeepStrictEqual(shares, last?.siteRoutes.get(site)?.shares ?? { [site]: 1 }),
    );
  }

  /** Ends the interval, and returns a function that gives a site's mean shares over it. */
  takeMeans(service: string, now: number): (site: string) => Shares {
    const routes = this.#services.get(service);
    if (routes) catchUp(routes, now);
    const spent = routes?.spent;
    if (routes) routes.spent = new Map();
    return (site) => {
      const times = Object.entries(spent?.get(site) ?? {});
      const whole = times.reduce((total, [, time]) => total + time, 0);
      return whole > 0
        ? Object.fromEntries(times.map(([server, time]) => [server, time / whole]))
        : this.shares(service, site);
    };
  }
}

function catchUp(routes: Routes, now: number): void {
  for (const [site, { shares }] of routes.siteRoutes) {
    const spent = routes.spent.get(site) ?? {};
    for (const [server, share] of Object.entries(shares))
      spent[server] = shareAt(spent, server) + share * (now - routes.at);
    routes.spent.set(site, spent);
  }
  routes.at = now;
}
