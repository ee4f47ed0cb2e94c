import type { Route } from './route.ts';
import { COMPARISON_ROUTES } from './routes/comparisons.ts';
import { CYCLE_ROUTES } from './routes/cycles.ts';
import { HOST_CONTROL_ROUTES } from './routes/host-controls.ts';
import { HOST_ROUTES, PROFILE_ROUTES, RESTORE_ROUTES } from './routes/hosts.ts';
import { NAME_SERVER_ROUTES } from './routes/name-servers.ts';
import { RECORD_ROUTES } from './routes/records.ts';
import { CERTIFICATE_ROUTES, REGISTRY_ROUTES, SECRET_ROUTES } from './routes/secrets.ts';
import {
  CATALOGUE_ROUTES,
  HOLD_ROUTES,
  INSTANCE_ROUTES,
  SEED_ROUTES,
  SERVICE_ROUTES,
  SWAP_ROUTES,
} from './routes/services.ts';
import { SITE_ROUTES } from './routes/sites.ts';
import { STATUS_ROUTES } from './routes/status.ts';
import { VOLUME_ROUTES } from './routes/volumes.ts';

export const ROUTES: readonly Route[] = [
  ...STATUS_ROUTES,
  ...SERVICE_ROUTES,
  ...CATALOGUE_ROUTES,
  ...HOLD_ROUTES,
  ...SWAP_ROUTES,
  ...VOLUME_ROUTES,
  ...SEED_ROUTES,
  ...COMPARISON_ROUTES,
  ...CYCLE_ROUTES,
  ...INSTANCE_ROUTES,
  ...HOST_ROUTES,
  ...RESTORE_ROUTES,
  ...SITE_ROUTES,
  ...PROFILE_ROUTES,
  ...HOST_CONTROL_ROUTES,
  ...REGISTRY_ROUTES,
  ...SECRET_ROUTES,
  ...CERTIFICATE_ROUTES,
  ...RECORD_ROUTES,
  ...NAME_SERVER_ROUTES,
];
