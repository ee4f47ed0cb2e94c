import type { NodeForm } from '../editor/form.ts';
import { timeZone } from '../editor/shared-fields.ts';

export default {
  role: 'predictor',
  input: 'demand',
  outputs: ['forecast'],
  fields: { timeZone },
} satisfies NodeForm;
