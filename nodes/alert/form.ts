import type { NodeForm } from '../editor/form.ts';
import { FORMATS, parseWebhookUrl } from './url.ts';

export default {
  role: 'loop',
  fields: {
    url: { kind: 'secret', icon: 'globe', value: '', check: parseWebhookUrl },
    format: { kind: 'choice', icon: 'comment-o', value: '', options: ['', ...FORMATS] },
    title: { kind: 'text', icon: 'header', value: '' },
  },
  button: (id): string => `edgetide/alert/${id}`,
} satisfies NodeForm;
