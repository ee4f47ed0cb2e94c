import { RANK_ORDERS } from '../../lib/model/comparison.ts';
import { RANGES } from '../common/ranges.ts';
import type { NodeForm } from '../editor/form.ts';
import { policyFields } from '../editor/shared-fields.ts';
import { parseCapacity } from './capacity.ts';

export default {
  role: 'study',
  input: 'forecasts',
  outputs: ['inCharge', 'ranking'],
  fields: {
    inCharge: { kind: 'text', icon: 'star', value: '', suggest: 'senders' },
    order: { kind: 'choice', icon: 'sort-amount-asc', value: 'goal', options: RANK_ORDERS },
    warmUp: { kind: 'number', icon: 'hourglass-start', value: 0, range: RANGES.warmUp },
    capacity: { kind: 'text', icon: 'cube', value: '', short: true, check: parseCapacity },
    ...policyFields,
  },
} satisfies NodeForm;
