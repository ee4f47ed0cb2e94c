import { RANGES } from '../common/ranges.ts';
import type { NodeForm } from '../editor/form.ts';
import { checkName } from '../editor/shared-fields.ts';

export default {
  role: 'study',
  outputs: ['batches'],
  fields: {
    service: { kind: 'text', icon: 'cube', value: 'sample', check: checkName },
    port: { kind: 'number', icon: 'plug', value: 8080, range: RANGES.port },
    load: { kind: 'flag', icon: 'users', value: true },
  },
} satisfies NodeForm;
