import type { NodeAPI } from 'node-red';
import { z } from 'zod';
import { createEma, DEFAULT_EMA_N } from '../../lib/forecast/ema.ts';
import { defineNode } from '../common/define-node.ts';
import { predictorBehaviour } from '../common/predictor-node.ts';
import { formNumber } from '../common/settings.ts';

export default function register(RED: NodeAPI): void {
  defineNode(RED, 'edgetide-ema', (context) => {
    const n = formNumber(context.form.n, DEFAULT_EMA_N, z.number('must be a number'), 'The span n');
    return predictorBehaviour(context, createEma(n));
  });
}
