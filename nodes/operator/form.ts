import type { NodeForm } from '../editor/form.ts';

export default {
  role: 'loop',
  input: 'count',
  outputs: ['target'],
  fields: {},
} satisfies NodeForm;
