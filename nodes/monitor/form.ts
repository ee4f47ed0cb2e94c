import type { NodeForm } from '../editor/form.ts';

export default {
  role: 'loop',
  outputs: ['figures', 'events'],
  fields: {
    service: { kind: 'text', icon: 'filter', value: '', suggest: 'services' },
  },
  label: ({ service }, label): string => `${label} ${service ?? ''}`.trim(),
} satisfies NodeForm;
