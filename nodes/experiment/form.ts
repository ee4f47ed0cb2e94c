import type { NodeForm } from '../editor/form.ts';

export default {
  role: 'study',
  input: 'start',
  outputs: ['results', 'progress'],
  fields: {
    scenario: { kind: 'text', icon: 'flask', value: 'deployment', required: true },
    quick: { kind: 'flag', icon: 'bolt', value: true },
    registry: { kind: 'text', icon: 'archive', value: '' },
    shaping: { kind: 'flag', icon: 'exchange', value: true },
  },
  label: ({ scenario }, label) => `${label}: ${String(scenario).split('/').at(-1)}`,
} satisfies NodeForm;
