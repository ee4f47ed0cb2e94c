import { NUMBERS } from '../common/form-rules.ts';
import type { NodeForm } from '../editor/form.ts';
import { checkName, numberField, policyFields } from '../editor/shared-fields.ts';

export default {
  role: 'loop',
  input: 'forecast',
  outputs: ['count'],
  fields: {
    ...policyFields,
    starts: numberField('bolt', NUMBERS.starts),
    fallback: { kind: 'flag', icon: 'life-ring', value: true },
    coreHost: { kind: 'text', icon: 'thumb-tack', value: '', suggest: 'hosts', check: checkName },
    coreCount: { ...numberField('cubes', NUMBERS.coreCount), shownWhen: ({ coreHost }) => Boolean(coreHost) },
  },
} satisfies NodeForm;
