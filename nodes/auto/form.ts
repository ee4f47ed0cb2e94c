import type { NodeForm } from '../editor/form.ts';
import { PREDICTOR, timeZone } from '../editor/shared-fields.ts';

export default {
  ...PREDICTOR,
  fields: { timeZone },
} satisfies NodeForm;
