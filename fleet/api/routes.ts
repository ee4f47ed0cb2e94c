import type { Route } from './route.ts';
import { DNS_ROUTES } from './routes/dns.ts';
import { HISTORY_ROUTES } from './routes/history.ts';
import { HOST_CONTROL_ROUTES } from './routes/host-controls.ts';
import { HOST_ROUTES } from './routes/hosts.ts';
import { SECRET_ROUTES } from './routes/secrets.ts';
import { SERVICE_ROUTES } from './routes/services.ts';
import { SITE_ROUTES } from './routes/sites.ts';
import { STATUS_ROUTES } from './routes/status.ts';

export const ROUTES: readonly Route[] = [
  ...STATUS_ROUTES,
  ...SERVICE_ROUTES,
  ...HISTORY_ROUTES,
  ...HOST_ROUTES,
  ...SITE_ROUTES,
  ...HOST_CONTROL_ROUTES,
  ...SECRET_ROUTES,
  ...DNS_ROUTES,
];
