// Plans what each service should run where. It has no I/O, timer or clock.

export { isSpilled, type Shares, shareAt } from './allocate.ts';
export type { SiteChoice } from './builds.ts';
export { countRunning } from './rollout-progress.ts';
export { isOnTrial } from './rollout-sides.ts';
export { explained, type ServicePlan, schedule } from './schedule.ts';
export type { Flow } from './site-routes.ts';
export { divideTarget } from './site-survey.ts';
export { instanceOf } from './snapshot.ts';
export { isSplit } from './split.ts';
export {
  type DataFacts,
  dataFactsOf,
  dataNotice,
  dataProblem,
  hostOfWriter,
  rivalsAmong,
  unbarred,
} from './stateful.ts';
export { placeStateful, wholeService } from './survey.ts';
export type { Weights } from './weights.ts';
