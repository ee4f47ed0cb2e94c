import { NUMBERS } from '../common/form-rules.ts';
import type { NodeForm } from '../editor/form.ts';
import { checkName, numberField } from '../editor/shared-fields.ts';

export default {
  role: 'study',
  outputs: ['batches'],
  fields: {
    service: { kind: 'text', icon: 'cube', value: 'sample', check: checkName },
    port: numberField('plug', NUMBERS.port),
    load: { kind: 'flag', icon: 'users', value: true },
  },
} satisfies NodeForm;
