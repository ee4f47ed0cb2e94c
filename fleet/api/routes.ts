import type { Route } from './route.ts';
import { COMPARISON_ROUTES } from './routes/comparisons.ts';
import { CYCLE_ROUTES } from './routes/cycles.ts';
import { HOST_CONTROL_ROUTES } from './routes/host-controls.ts';
import { HOST_ROUTES } from './routes/hosts.ts';
import { NAME_SERVER_ROUTES } from './routes/name-servers.ts';
import { RECORD_ROUTES } from './routes/records.ts';
import { SECRET_ROUTES } from './routes/secrets.ts';
import { SERVICE_ROUTES } from './routes/services.ts';
import { SITE_ROUTES } from './routes/sites.ts';
import { STATUS_ROUTES } from './routes/status.ts';
import { VOLUME_ROUTES } from './routes/volumes.ts';

export const ROUTES: readonly Route[] = [
  ...STATUS_ROUTES,
  ...SERVICE_ROUTES,
  ...VOLUME_ROUTES,
  ...COMPARISON_ROUTES,
  ...CYCLE_ROUTES,
  ...HOST_ROUTES,
  ...SITE_ROUTES,
  ...HOST_CONTROL_ROUTES,
  ...SECRET_ROUTES,
  ...RECORD_ROUTES,
  ...NAME_SERVER_ROUTES,
];
