import { parseInterval } from '../../lib/model/interval.ts';
import { DATE_ORDERS, DECIMAL_MARKS, VALUE_KINDS } from '../../lib/model/trace-options.ts';
import { NUMBERS } from '../common/form-rules.ts';
import type { NodeForm, Values } from '../editor/form.ts';
import { numberField, timeZone } from '../editor/shared-fields.ts';

const isFile = ({ source }: Values): boolean => source !== 'history';
const ofTrace = { section: 'trace', shownWhen: isFile };

export default {
  role: 'study',
  input: 'control',
  outputs: ['demand', 'end'],
  fields: {
    source: { kind: 'choice', icon: 'history', value: 'file', options: ['file', 'history'] },
    filename: { kind: 'text', icon: 'file-o', value: '', shownWhen: isFile },
    service: { kind: 'text', icon: 'cube', value: '', suggest: 'services' },
    hours: {
      kind: 'number',
      icon: 'calendar',
      value: '',
      range: NUMBERS.hours,
      shownWhen: (values) => !isFile(values),
    },
    speed: { kind: 'number', icon: 'tachometer', value: '', range: NUMBERS.speed },
    patience: numberField('hourglass-half', NUMBERS.patience),
    interval: { ...ofTrace, kind: 'number', icon: 'clock-o', value: '', check: parseInterval },
    timeZone: { ...ofTrace, ...timeZone },
    series: { ...ofTrace, kind: 'text', icon: 'columns', value: '' },
    values: { ...ofTrace, kind: 'choice', icon: 'calculator', value: '', options: ['', ...VALUE_KINDS] },
    dateOrder: { ...ofTrace, kind: 'choice', icon: 'calendar', value: '', options: ['', ...DATE_ORDERS] },
    decimal: { ...ofTrace, kind: 'choice', icon: 'percent', value: '', options: ['', ...DECIMAL_MARKS] },
    maxSilence: { ...ofTrace, kind: 'number', icon: 'pause', value: '', range: NUMBERS.maxSilence },
  },
  label(values, label): string {
    const played = isFile(values)
      ? String(values.filename ?? '')
          .split(/[\\/]/)
          .pop()
      : values.service;
    return `${label} ${played ?? ''}`.trim();
  },
  button: (id): string => `edgetide/replay/${id}`,
} satisfies NodeForm;
