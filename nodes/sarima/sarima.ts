import { createSarima, parseSarimaOrder } from '../../lib/forecast/sarima.ts';
import { DEFAULT_ORDER, DEFAULT_SEASONAL } from '../../lib/forecast/sarima-order.ts';
import { nodeModule } from '../common/define-node.ts';
import { predictorBehaviour } from '../common/predictor-node.ts';
import { filled } from '../common/settings.ts';

export default nodeModule('edgetide-sarima', (context) => {
  const { order, seasonal } = context.form;
  const orders = parseSarimaOrder(String(filled(order) ?? DEFAULT_ORDER), String(filled(seasonal) ?? DEFAULT_SEASONAL));
  return predictorBehaviour(context, createSarima(orders));
});
