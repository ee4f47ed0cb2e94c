import type { Route } from './route.ts';
import { DNS_ROUTES } from './routes/dns.ts';
import { FLEET_ROUTE } from './routes/fleet.ts';
import { HISTORY_ROUTES } from './routes/history.ts';
import { HOST_CONTROL_ROUTES } from './routes/host-controls.ts';
import { HOST_ROUTES } from './routes/hosts.ts';
import { SECRET_ROUTES } from './routes/secrets.ts';
import { SERVICE_ROUTES } from './routes/services.ts';
import { SITE_ROUTES } from './routes/sites.ts';
import { STATUS_ROUTES } from './routes/status.ts';

/** The routes, under the headings that the reference gives them. */
export const ROUTE_GROUPS: Record<string, readonly Route[]> = {
  Status: [...STATUS_ROUTES, FLEET_ROUTE],
  Services: SERVICE_ROUTES,
  'Charts and comparisons': HISTORY_ROUTES,
  Hosts: HOST_ROUTES,
  Sites: SITE_ROUTES,
  'Controls for experiments': HOST_CONTROL_ROUTES,
  'Secrets, registries and certificates': SECRET_ROUTES,
  DNS: DNS_ROUTES,
};

export const ROUTES: readonly Route[] = Object.values(ROUTE_GROUPS).flat();
