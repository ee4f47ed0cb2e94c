// Routes, status and metrics.

export { type BoardSource, Comparisons } from './comparisons.ts';
export { LocalClient } from './local-client.ts';
export { type AllModules, openApi } from './module.ts';
export { mountApi, refuseBadBody } from './mount.ts';
export { serviceStatus } from './status.ts';
