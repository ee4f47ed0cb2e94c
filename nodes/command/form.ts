import { HISTORY, shortName, splitCommand, TIME_LIMIT } from '../../lib/forecast/command/settings.ts';
import { type NodeForm, textOf } from '../editor/form.ts';
import { numberField, PREDICTOR } from '../editor/shared-fields.ts';

export default {
  ...PREDICTOR,
  fields: {
    command: { kind: 'text', icon: 'terminal', value: '', check: splitCommand },
    timeLimit: numberField('clock-o', TIME_LIMIT),
    history: numberField('history', HISTORY),
  },
  label: ({ command }, label): string => shortName(textOf(command).split(/\s+/)) || label,
} satisfies NodeForm;
