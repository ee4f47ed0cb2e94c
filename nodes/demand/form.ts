import { FIGURE_UNITS, NUMBERS, parseServiceName } from '../common/form-rules.ts';
import type { NodeForm } from '../editor/form.ts';
import { numberField } from '../editor/shared-fields.ts';

export default {
  role: 'loop',
  input: 'figure',
  fields: {
    service: { kind: 'text', icon: 'cube', value: '', required: true, suggest: 'services', check: parseServiceName },
    unit: { kind: 'choice', icon: 'calculator', value: 'level', options: FIGURE_UNITS },
    lifetime: numberField('hourglass-half', NUMBERS.lifetime),
  },
  label: ({ service }, label): string => (service ? `${label} of ${service}` : label),
} satisfies NodeForm;
