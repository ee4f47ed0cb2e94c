import { parseInterval } from '../../lib/model/interval.ts';
import type { NodeForm } from '../editor/form.ts';

export default {
  role: 'config',
  fields: {
    interval: { kind: 'number', icon: 'clock-o', value: '', check: parseInterval },
    dataDir: { kind: 'text', icon: 'folder-o', value: '' },
  },
} satisfies NodeForm;
