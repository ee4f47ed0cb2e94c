import { DEFAULT_EMA_N, MAX_EMA_N } from '../../lib/forecast/ema.ts';
import type { NodeForm } from '../editor/form.ts';
import { PREDICTOR } from '../editor/shared-fields.ts';

export default {
  ...PREDICTOR,
  fields: {
    n: { kind: 'number', icon: 'arrows-h', value: DEFAULT_EMA_N, range: { least: 1, most: MAX_EMA_N, whole: true } },
  },
  label: ({ n }): string => `EMA(${n || DEFAULT_EMA_N})`,
} satisfies NodeForm;
