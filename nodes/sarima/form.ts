import { DEFAULT_ORDER, DEFAULT_SEASONAL, parseSarimaOrder } from '../../lib/forecast/sarima-order.ts';
import { type NodeForm, textOf, type Values } from '../editor/form.ts';
import { PREDICTOR } from '../editor/shared-fields.ts';

/** Whether a season can be fitted depends on the order, whose own faults are shown under its own field. */
function checkSeasonal(seasonal: string, { order }: Values): void {
  let usable = textOf(order);
  try {
    parseSarimaOrder(usable, '');
  } catch {
    usable = DEFAULT_ORDER;
  }
  parseSarimaOrder(usable, seasonal);
}

export default {
  ...PREDICTOR,
  fields: {
    order: {
      kind: 'text',
      icon: 'sliders',
      value: DEFAULT_ORDER,
      short: true,
      check: (order) => parseSarimaOrder(order, ''),
    },
    seasonal: { kind: 'text', icon: 'repeat', value: DEFAULT_SEASONAL, short: true, check: checkSeasonal },
  },
  label: ({ order, seasonal }): string =>
    `SARIMA(${order || DEFAULT_ORDER})(${String(seasonal || DEFAULT_SEASONAL).replace(/,\s*(\d+)\s*$/, ')$1')}`,
} satisfies NodeForm;
