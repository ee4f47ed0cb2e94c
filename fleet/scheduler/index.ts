// Plans what each service should run where. It has no I/O, timer or clock.

export { isSpilled, type Shares, shareAt } from './allocate.ts';
export type { SiteChoice } from './builds.ts';
export { placeStateful, wholeService } from './context.ts';
export { isOfNewRelease } from './rollout-parts.ts';
export { countRunning } from './rollout-progress.ts';
export { explained, type ServicePlan, schedule } from './schedule.ts';
export { isOpen } from './service-state.ts';
export type { SiteRoute } from './site-routes.ts';
export { divideTarget } from './site-targets.ts';
export { instanceOf, siteOfOperation } from './snapshot.ts';
export { isSplit } from './split.ts';
export {
  type DataFacts,
  dataFactsOf,
  dataNotice,
  dataProblem,
  hostOfWriter,
  rivalsAmong,
  withoutHostRules,
} from './stateful.ts';
export type { Weights } from './weights.ts';
