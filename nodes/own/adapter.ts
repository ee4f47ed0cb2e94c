import { createHash } from 'node:crypto';
import { z } from 'zod';
import { forecastOf } from '../../lib/forecast/answer.ts';
import { HISTORY } from '../../lib/forecast/command/settings.ts';
import type { Forecast, Predictor } from '../../lib/forecast/predictor.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { validate } from '../../lib/model/validate.ts';
import { within } from '../common/ranges.ts';
import { type Form, filled, formNumber } from '../common/settings.ts';
import type { PredictorSpec, Setting, Settings, ValuesOf } from './spec.ts';
import { countOf } from './spec-schema.ts';

function settingValue(setting: Setting, stored: unknown): unknown {
  const name = `The setting ${setting.label}`;
  if ('min' in setting) {
    const { value, min: least, max: most, whole } = setting;
    return formNumber(stored, value, within({ least, most, whole }), name);
  }
  if (typeof setting.value === 'boolean') return setting.value ? stored !== false : stored === true;
  const text = String(filled(stored) ?? setting.value);
  const options = 'options' in setting && setting.options;
  if (!options) return text;
  const schema = z.enum(options, `must be one of ${options.join(', ')}`);
  return validate(schema, text, { name, remedy: 'Correct it in the node’s form.' });
}

/** What in a state would not come back from the store as it went in. */
function unstorableIn(value: unknown, depth = 0): string | undefined {
  if (typeof value === 'number') return Number.isFinite(value) ? undefined : String(value);
  if (value == null || typeof value === 'string' || typeof value === 'boolean') return undefined;
  if (depth > 100) return 'itself';
  const prototype = Object.getPrototypeOf(value);
  if (![null, Object.prototype, Array.prototype].includes(prototype)) return `a ${prototype.constructor?.name}`;
  for (const part of Object.values(value)) {
    const found = unstorableIn(part, depth + 1);
    if (found) return found;
  }
  return undefined;
}

/** A package's model, with one node's settings, as a predictor like Edgetide's own. */
export function predictorOf(spec: PredictorSpec<unknown>, form: Form): Predictor<unknown> {
  const { type, settings = {}, revision } = spec;
  const values = Object.fromEntries(
    Object.entries(settings).map(([name, setting]) => [name, settingValue(setting, form[name])]),
  ) as ValuesOf<Settings>;
  const stateFrom = (method: string, state: unknown): unknown => {
    if (state !== undefined && !(state instanceof Promise)) return state;
    throw new EdgetideError('invalid', `${method} of ${type} gave no state.`, 'Return the state, and not a promise.');
  };
  const start = (): unknown => stateFrom('start', spec.start(values));
  // So that what it refuses shows at the deploy.
  start();
  const shown = Object.values(values);
  const source = JSON.stringify([[spec.start, spec.observe, spec.forecast].map(String), revision, values]);
  return {
    label: shown.length > 0 ? `${type}(${shown.join(',')})` : type,
    edition: createHash('sha256').update(source).digest('hex').slice(0, 16),
    history: countOf(spec, 'history', values) ?? HISTORY.default,
    season: countOf(spec, 'season', values),
    start,
    observe: (state, value, moment) => stateFrom('observe', spec.observe(state, value, values, moment)),
    async forecast(state, steps): Promise<Forecast> {
      const unstorable = unstorableIn(state);
      if (unstorable) {
        const remedy = 'Keep it to plain objects, lists, text and finite numbers, so that it can be stored.';
        throw new EdgetideError('invalid', `The state of ${type} holds ${unstorable}.`, remedy);
      }
      const answer = await spec.forecast(state, steps, values);
      const isWhole = typeof answer === 'object' && answer !== null && 'forecast' in answer;
      return forecastOf(isWhole ? answer : { forecast: answer }, steps, type);
    },
  };
}
