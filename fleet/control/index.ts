// Commands, scaling and rollouts, and the reconciler that carries out the plans.

export { type Control, openControl } from './module.ts';
export type { InspectImage } from './pin-images.ts';
export { shownRollout } from './rollout/rollouts.ts';
export { listSites, removeSite, setSite } from './sites.ts';
