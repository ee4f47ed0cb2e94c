import { CATALOGUE_ROUTES } from './catalogue.ts';
import { CERTIFICATE_ROUTES } from './certificates.ts';
import { COMPARISON_ROUTES } from './comparisons.ts';
import { CYCLE_ROUTES } from './cycles.ts';
import { HOLD_ROUTES } from './holds.ts';
import { HOST_CONTROL_ROUTES } from './host-controls.ts';
import { HOST_ROUTES } from './hosts.ts';
import { INSTANCE_ROUTES } from './instances.ts';
import { NAME_SERVER_ROUTES } from './name-servers.ts';
import { PROFILE_ROUTES } from './profiles.ts';
import { RECORD_ROUTES } from './records.ts';
import { REGISTRY_ROUTES } from './registries.ts';
import { RESTORE_ROUTES } from './restore.ts';
import type { Route } from './route.ts';
import { SECRET_ROUTES } from './secrets.ts';
import { SEED_ROUTES } from './seed.ts';
import { SERVICE_ROUTES } from './services.ts';
import { SITE_ROUTES } from './sites.ts';
import { STATUS_ROUTES } from './status.ts';
import { SWAP_ROUTES } from './swap.ts';
import { VOLUME_ROUTES } from './volumes.ts';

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
