import { RANK_ORDERS } from '../../lib/model/comparison.ts';
import { NUMBERS, parseCapacity } from '../common/form-rules.ts';
import type { NodeForm } from '../editor/form.ts';
import { numberField, policyFields } from '../editor/shared-fields.ts';

export default {
  role: 'study',
  input: 'forecasts',
  outputs: ['inCharge', 'ranking'],
  fields: {
    inCharge: { kind: 'text', icon: 'star', value: '', suggest: 'senders' },
    order: { kind: 'choice', icon: 'sort-amount-asc', value: 'goal', options: RANK_ORDERS },
    warmUp: numberField('hourglass-start', NUMBERS.warmUp),
    capacity: { kind: 'text', icon: 'cube', value: '', short: true, check: parseCapacity },
    ...policyFields,
  },
} satisfies NodeForm;
