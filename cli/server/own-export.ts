import { registerHooks } from 'node:module';
import { pathToFileURL } from 'node:url';
import { programPath } from '../../lib/support/paths.ts';

const EXPORT = '@edgetide/node-red-edgetide/predictor';

/** Lets a predictor in the data directory import this Edgetide, which is installed somewhere else. */
export function offerPredictorExport(): void {
  const url = pathToFileURL(programPath('nodes/own/predictor')).href;
  registerHooks({
    resolve: (specifier, context, next) =>
      specifier === EXPORT ? { url, shortCircuit: true } : next(specifier, context),
  });
}
