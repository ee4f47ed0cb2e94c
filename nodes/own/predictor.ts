// The package's /predictor export. It imports nothing when it runs, and hands the work to the Edgetide that Node-RED
// has loaded, so a package's own copy of this file shares that one's fleet and replays.
import type { PredictorSpec, Settings } from './spec.ts';

export type * from './spec.ts';

/** Copies of this file from other releases rely on these, so a change needs a new name beside `defineV1`. */
export const PLUGIN_ID = 'edgetide-predictors';
export interface PredictorsPlugin {
  defineV1(RED: object, spec: unknown): void;
}

/** Adds a predictor node, with a form, state for each service, training from stored demand, status and replay. */
export function definePredictor<State, const Given extends Settings = Record<never, never>>(
  RED: object,
  spec: PredictorSpec<State, Given>,
): void {
  const plugin = (RED as { plugins?: { get(id: string): PredictorsPlugin | undefined } }).plugins?.get(PLUGIN_ID);
  if (!plugin) {
    throw new Error('Edgetide is not loaded. Install or upgrade @edgetide/node-red-edgetide, and restart Node-RED.');
  }
  plugin.defineV1(RED, spec);
}
