import { RANGES } from '../common/ranges.ts';
import type { NodeForm } from '../editor/form.ts';
import { checkName, policyFields } from '../editor/shared-fields.ts';

export default {
  role: 'loop',
  input: 'forecast',
  outputs: ['count'],
  fields: {
    ...policyFields,
    fallback: { kind: 'flag', icon: 'life-ring', value: true },
    coreHost: { kind: 'text', icon: 'thumb-tack', value: '', suggest: 'hosts', check: checkName },
    coreCount: {
      kind: 'number',
      icon: 'cubes',
      value: 1,
      range: RANGES.coreCount,
      shownWhen: ({ coreHost }) => Boolean(coreHost),
    },
  },
} satisfies NodeForm;
