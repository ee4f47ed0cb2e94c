import { z } from 'zod';
import { createEma, DEFAULT_EMA_N } from '../../lib/forecast/ema.ts';
import { validateNumber } from '../../lib/model/validate.ts';
import { nodeModule } from '../common/define-node.ts';
import { predictorBehaviour } from '../common/predictor-node.ts';
import { filled } from '../common/settings.ts';

export default nodeModule('edgetide-ema', (context) => {
  const subject = { name: 'The span n', remedy: 'Correct it in the node’s form.' };
  const n = validateNumber(z.number('must be a number'), filled(context.form.n) ?? DEFAULT_EMA_N, subject);
  return predictorBehaviour(context, createEma(n));
});
