// Routes, status, problems and metrics.

export { type BoardSource, Comparisons } from './comparisons.ts';
export { LocalClient } from './local-client.ts';
export { declaredMetrics } from './metrics/metrics.ts';
export { type AllModules, openApi } from './module.ts';
export { mountApi, refuseBadBody } from './mount.ts';
export { DOCUMENTS, NAMED } from './openapi.ts';
export type { Destination } from './problems/channel.ts';
export { permissionOf, type Route } from './route.ts';
export { ROUTE_GROUPS } from './routes.ts';
export { serviceStatus } from './status.ts';
