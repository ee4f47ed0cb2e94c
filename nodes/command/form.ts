import { HISTORY, shortName, splitCommand, TIME_LIMIT } from '../../lib/forecast/command/settings.ts';
import type { NodeForm } from '../editor/form.ts';
import { textOf } from '../editor/problem.ts';

export default {
  role: 'predictor',
  input: 'demand',
  outputs: ['forecast'],
  fields: {
    command: { kind: 'text', icon: 'terminal', value: '', check: splitCommand },
    timeLimit: { kind: 'number', icon: 'clock-o', value: TIME_LIMIT.default, range: TIME_LIMIT },
    history: { kind: 'number', icon: 'history', value: HISTORY.default, range: HISTORY },
  },
  label: ({ command }, label): string => shortName(textOf(command).split(/\s+/)) || label,
} satisfies NodeForm;
