import type { NodeForm } from '../editor/form.ts';
import { DEFAULT_LIFETIME, parseLifetime, parseServiceName, UNITS } from './settings.ts';

export default {
  role: 'loop',
  input: 'figure',
  fields: {
    service: { kind: 'text', icon: 'cube', value: '', required: true, suggest: 'services', check: parseServiceName },
    unit: { kind: 'choice', icon: 'calculator', value: 'level', options: UNITS },
    lifetime: { kind: 'number', icon: 'hourglass-half', value: DEFAULT_LIFETIME, check: parseLifetime },
  },
  label: ({ service }, label): string => (service ? `${label} of ${service}` : label),
} satisfies NodeForm;
